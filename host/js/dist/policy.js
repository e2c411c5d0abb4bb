import {
  instantiatePolicy,
  resolveSettings,
  startPolicy
} from "./shared/L6W3ZMSI.js";
import "./shared/S23KWKER.js";
export {
  instantiatePolicy,
  resolveSettings,
  startPolicy
};
