import {
  createFetch,
  drain,
  status
} from "./shared/TWICJ4HY.js";
import {
  CallError,
  SettingsError,
  StoreError
} from "./shared/CJ36DUXX.js";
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
