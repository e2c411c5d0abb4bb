import {
  createFetch,
  drain,
  status
} from "./shared/AGZKOX4O.js";
import {
  CallError,
  SettingsError,
  StoreError
} from "./shared/XLE4S63A.js";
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
