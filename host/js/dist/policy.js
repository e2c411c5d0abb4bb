import {
  instantiatePolicy,
  resolveSettings,
  startPolicy
} from "./shared/CNC6VNOI.js";
import "./shared/S23KWKER.js";
export {
  instantiatePolicy,
  resolveSettings,
  startPolicy
};
