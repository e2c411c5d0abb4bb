import {
  createFetch
} from "./shared/PETQMA4Y.js";
import {
  CallError,
  SettingsError
} from "./shared/G7477R3H.js";
import "./shared/A5UBLITE.js";
export {
  CallError,
  SettingsError,
  createFetch
};
