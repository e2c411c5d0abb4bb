import {
  createFetch,
  drain,
  status
} from "./shared/25TBTKH4.js";
import {
  CallError,
  SettingsError,
  StoreError
} from "./shared/C537JOWX.js";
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
