import {
  createFetch
} from "./shared/QHN3ARGH.js";
import {
  CallError,
  SettingsError
} from "./shared/PTTSPI6U.js";
import "./shared/A5UBLITE.js";
export {
  CallError,
  SettingsError,
  createFetch
};
