import {
  instantiatePolicy,
  resolveSettings,
  startPolicy
} from "./shared/G7477R3H.js";
export {
  instantiatePolicy,
  resolveSettings,
  startPolicy
};
