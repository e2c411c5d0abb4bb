import {
  createFetch,
  drain,
  status
} from "./shared/BV6P7OEJ.js";
import {
  CallError,
  SettingsError,
  StoreError
} from "./shared/2CRI5WF5.js";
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
