import {
  instantiatePolicy,
  resolveSettings,
  startPolicy
} from "./shared/CJ36DUXX.js";
import "./shared/S23KWKER.js";
export {
  instantiatePolicy,
  resolveSettings,
  startPolicy
};
