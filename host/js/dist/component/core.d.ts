declare const core: string;
export default core;
