import {
  instantiatePolicy,
  resolveSettings,
  startPolicy
} from "./shared/GUXRIKZK.js";
export {
  instantiatePolicy,
  resolveSettings,
  startPolicy
};
