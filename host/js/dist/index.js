import {
  createFetch,
  drain,
  status
} from "./shared/4EAB5PUN.js";
import {
  CallError,
  SettingsError,
  StoreError
} from "./shared/BCBBEJG6.js";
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
