import {
  instantiatePolicy,
  resolveSettings,
  startPolicy
} from "./shared/BCBBEJG6.js";
import "./shared/S23KWKER.js";
export {
  instantiatePolicy,
  resolveSettings,
  startPolicy
};
