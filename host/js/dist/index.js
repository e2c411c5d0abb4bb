import {
  createFetch
} from "./shared/Q6BJLHDW.js";
import {
  CallError,
  SettingsError
} from "./shared/GUXRIKZK.js";
import "./shared/A5UBLITE.js";
export {
  CallError,
  SettingsError,
  createFetch
};
