import {
  instantiatePolicy,
  resolveSettings,
  startPolicy
} from "./shared/2CRI5WF5.js";
import "./shared/S23KWKER.js";
export {
  instantiatePolicy,
  resolveSettings,
  startPolicy
};
