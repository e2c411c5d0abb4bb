import {
  createFetch,
  drain,
  status
} from "./shared/YJ6UGLEL.js";
import {
  CallError,
  SettingsError,
  StoreError
} from "./shared/ABD3E7AW.js";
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
