import {
  instantiatePolicy,
  resolveSettings,
  startPolicy
} from "./shared/ABD3E7AW.js";
import "./shared/S23KWKER.js";
export {
  instantiatePolicy,
  resolveSettings,
  startPolicy
};
