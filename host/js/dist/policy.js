import {
  instantiatePolicy,
  resolveSettings,
  startPolicy
} from "./shared/PTTSPI6U.js";
export {
  instantiatePolicy,
  resolveSettings,
  startPolicy
};
