import {
  createFetch,
  drain,
  status
} from "./shared/JL652EFQ.js";
import {
  CallError,
  SettingsError,
  StoreError
} from "./shared/L6W3ZMSI.js";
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
