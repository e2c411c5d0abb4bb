import {
  createFetch,
  drain,
  status
} from "./shared/LO5OF5C2.js";
import {
  CallError,
  SettingsError,
  StoreError
} from "./shared/CNC6VNOI.js";
import "./shared/ALQTQHQD.js";
import "./shared/S23KWKER.js";
export {
  CallError,
  SettingsError,
  StoreError,
  createFetch,
  drain,
  status
};
