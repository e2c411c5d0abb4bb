import {
  instantiatePolicy,
  resolveSettings,
  startPolicy
} from "./shared/C537JOWX.js";
import "./shared/S23KWKER.js";
export {
  instantiatePolicy,
  resolveSettings,
  startPolicy
};
