import {
  instantiatePolicy,
  resolveSettings,
  startPolicy
} from "./shared/XLE4S63A.js";
import "./shared/S23KWKER.js";
export {
  instantiatePolicy,
  resolveSettings,
  startPolicy
};
