export function instantiate(getCoreModule, imports, instantiateCore = (module, importObject) => new WebAssembly.Instance(module, importObject)) {
  
  function clampGuest(i, min, max) {
    if (i < min || i > max) throw new TypeError(`must be between ${min} and ${max}`);
    return i;
  }
  
  class ComponentError extends Error {
    constructor (value) {
      const enumerable = typeof value !== 'string';
      super(enumerable ? `${String(value)} (see error.payload)` : value);
      Object.defineProperty(this, 'payload', { value, enumerable });
    }
  }
  
  let dv = new DataView(new ArrayBuffer());
  const dataView = mem => dv.buffer === mem.buffer ? dv : dv = new DataView(mem.buffer);
  
  const _debugLog = (...args) => {
    if (!globalThis?.process?.env?.JCO_DEBUG) { return; }
    console.debug(...args);
  }
  
  function throwInvalidBool() {
    throw new TypeError('invalid variant discriminant for bool');
  }
  
  const toUint64 = val => BigInt.asUintN(64, BigInt(val));
  
  function toUint16(val) {
    val >>>= 0;
    val %= 2 ** 16;
    return val;
  }
  
  function toUint32(val) {
    return val >>> 0;
  }
  
  function toUint8(val) {
    val >>>= 0;
    val %= 2 ** 8;
    return val;
  }
  
  const utf8Decoder = new TextDecoder();
  
  const utf8Encoder = new TextEncoder();
  let utf8EncodedLen = 0;
  function utf8Encode(s, realloc, memory) {
    if (typeof s !== 'string') throw new TypeError('expected a string');
    if (s.length === 0) {
      utf8EncodedLen = 0;
      return 1;
    }
    let buf = utf8Encoder.encode(s);
    let ptr = realloc(0, 0, 1, buf.length);
    new Uint8Array(memory.buffer).set(buf, ptr);
    utf8EncodedLen = buf.length;
    return ptr;
  }
  
  
  const module0 = getCoreModule('policy.core.wasm');
  
  let gen = (function* init () {
    let exports0;
    let memory0;
    let postReturn0;
    let postReturn1;
    let realloc0;
    let postReturn2;
    let postReturn3;
    let postReturn4;
    ({ exports: exports0 } = instantiateCore(module0));
    memory0 = exports0.memory;
    postReturn0 = exports0['cabi_post_reprise:retry/policy@0.1.0#variables'];
    postReturn1 = exports0['cabi_post_reprise:retry/policy@0.1.0#defaults'];
    realloc0 = exports0.cabi_realloc;
    postReturn2 = exports0['cabi_post_reprise:retry/policy@0.1.0#resolve'];
    postReturn3 = exports0['cabi_post_reprise:retry/policy@0.1.0#cancel'];
    postReturn4 = exports0['cabi_post_reprise:retry/policy@0.1.0#close'];
    let policy010Variables;
    
    function variables() {
      const ret = policy010Variables();
      var len1 = dataView(memory0).getInt32(ret + 4, true);
      var base1 = dataView(memory0).getInt32(ret + 0, true);
      var result1 = [];
      for (let i = 0; i < len1; i++) {
        const base = base1 + i * 8;
        var ptr0 = dataView(memory0).getInt32(base + 0, true);
        var len0 = dataView(memory0).getInt32(base + 4, true);
        var result0 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr0, len0));
        result1.push(result0);
      }
      const retVal = result1;
      postReturn0(ret);
      return retVal;
    }
    let policy010Defaults;
    
    function defaults() {
      const ret = policy010Defaults();
      var len5 = dataView(memory0).getInt32(ret + 4, true);
      var base5 = dataView(memory0).getInt32(ret + 0, true);
      var result5 = [];
      for (let i = 0; i < len5; i++) {
        const base = base5 + i * 40;
        let enum0;
        switch (dataView(memory0).getUint8(base + 0, true)) {
          case 0: {
            enum0 = 'telegram';
            break;
          }
          case 1: {
            enum0 = 'discord';
            break;
          }
          case 2: {
            enum0 = 'slack';
            break;
          }
          case 3: {
            enum0 = 'openai';
            break;
          }
          case 4: {
            enum0 = 'anthropic';
            break;
          }
          case 5: {
            enum0 = 'gemini';
            break;
          }
          case 6: {
            enum0 = 'http';
            break;
          }
          default: {
            throw new TypeError('invalid discriminant specified for Provider');
          }
        }
        var ptr1 = dataView(memory0).getInt32(base + 4, true);
        var len1 = dataView(memory0).getInt32(base + 8, true);
        var result1 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr1, len1));
        let variant3;
        switch (dataView(memory0).getUint8(base + 16, true)) {
          case 0: {
            variant3= {
              tag: 'null',
            };
            break;
          }
          case 1: {
            variant3= {
              tag: 'number',
              val: dataView(memory0).getFloat64(base + 24, true)
            };
            break;
          }
          case 2: {
            var ptr2 = dataView(memory0).getInt32(base + 24, true);
            var len2 = dataView(memory0).getInt32(base + 28, true);
            var result2 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr2, len2));
            variant3= {
              tag: 'text',
              val: result2
            };
            break;
          }
          case 3: {
            variant3= {
              tag: 'other',
            };
            break;
          }
          default: {
            throw new TypeError('invalid variant discriminant for Value');
          }
        }
        var ptr4 = dataView(memory0).getInt32(base + 32, true);
        var len4 = dataView(memory0).getInt32(base + 36, true);
        var result4 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr4, len4));
        result5.push({
          provider: enum0,
          key: result1,
          value: variant3,
          source: result4,
        });
      }
      const retVal = result5;
      postReturn1(ret);
      return retVal;
    }
    let policy010Resolve;
    
    function resolve(arg0) {
      var {variables: v0_0, configPath: v0_1, configText: v0_2, provider: v0_3, options: v0_4, files: v0_5 } = arg0;
      var vec4 = v0_0;
      var len4 = vec4.length;
      var result4 = realloc0(0, 0, 4, len4 * 16);
      for (let i = 0; i < vec4.length; i++) {
        const e = vec4[i];
        const base = result4 + i * 16;var [tuple1_0, tuple1_1] = e;
        var ptr2 = utf8Encode(tuple1_0, realloc0, memory0);
        var len2 = utf8EncodedLen;
        dataView(memory0).setInt32(base + 4, len2, true);
        dataView(memory0).setInt32(base + 0, ptr2, true);
        var ptr3 = utf8Encode(tuple1_1, realloc0, memory0);
        var len3 = utf8EncodedLen;
        dataView(memory0).setInt32(base + 12, len3, true);
        dataView(memory0).setInt32(base + 8, ptr3, true);
      }
      var variant6 = v0_1;
      let variant6_0;
      let variant6_1;
      let variant6_2;
      if (variant6 === null || variant6=== undefined) {
        variant6_0 = 0;
        variant6_1 = 0;
        variant6_2 = 0;
      } else {
        const e = variant6;
        var ptr5 = utf8Encode(e, realloc0, memory0);
        var len5 = utf8EncodedLen;
        variant6_0 = 1;
        variant6_1 = ptr5;
        variant6_2 = len5;
      }
      var variant8 = v0_2;
      let variant8_0;
      let variant8_1;
      let variant8_2;
      if (variant8 === null || variant8=== undefined) {
        variant8_0 = 0;
        variant8_1 = 0;
        variant8_2 = 0;
      } else {
        const e = variant8;
        var ptr7 = utf8Encode(e, realloc0, memory0);
        var len7 = utf8EncodedLen;
        variant8_0 = 1;
        variant8_1 = ptr7;
        variant8_2 = len7;
      }
      var variant10 = v0_3;
      let variant10_0;
      let variant10_1;
      let variant10_2;
      if (variant10 === null || variant10=== undefined) {
        variant10_0 = 0;
        variant10_1 = 0;
        variant10_2 = 0;
      } else {
        const e = variant10;
        var ptr9 = utf8Encode(e, realloc0, memory0);
        var len9 = utf8EncodedLen;
        variant10_0 = 1;
        variant10_1 = ptr9;
        variant10_2 = len9;
      }
      var vec15 = v0_4;
      var len15 = vec15.length;
      var result15 = realloc0(0, 0, 8, len15 * 24);
      for (let i = 0; i < vec15.length; i++) {
        const e = vec15[i];
        const base = result15 + i * 24;var [tuple11_0, tuple11_1] = e;
        var ptr12 = utf8Encode(tuple11_0, realloc0, memory0);
        var len12 = utf8EncodedLen;
        dataView(memory0).setInt32(base + 4, len12, true);
        dataView(memory0).setInt32(base + 0, ptr12, true);
        var variant14 = tuple11_1;
        switch (variant14.tag) {
          case 'null': {
            dataView(memory0).setInt8(base + 8, 0, true);
            break;
          }
          case 'number': {
            const e = variant14.val;
            dataView(memory0).setInt8(base + 8, 1, true);
            dataView(memory0).setFloat64(base + 16, +e, true);
            break;
          }
          case 'text': {
            const e = variant14.val;
            dataView(memory0).setInt8(base + 8, 2, true);
            var ptr13 = utf8Encode(e, realloc0, memory0);
            var len13 = utf8EncodedLen;
            dataView(memory0).setInt32(base + 20, len13, true);
            dataView(memory0).setInt32(base + 16, ptr13, true);
            break;
          }
          case 'other': {
            dataView(memory0).setInt8(base + 8, 3, true);
            break;
          }
          default: {
            throw new TypeError(`invalid variant tag value \`${JSON.stringify(variant14.tag)}\` (received \`${variant14}\`) specified for \`Value\``);
          }
        }
      }
      var vec24 = v0_5;
      var len24 = vec24.length;
      var result24 = realloc0(0, 0, 4, len24 * 36);
      for (let i = 0; i < vec24.length; i++) {
        const e = vec24[i];
        const base = result24 + i * 36;var [tuple16_0, tuple16_1] = e;
        var ptr17 = utf8Encode(tuple16_0, realloc0, memory0);
        var len17 = utf8EncodedLen;
        dataView(memory0).setInt32(base + 4, len17, true);
        dataView(memory0).setInt32(base + 0, ptr17, true);
        var variant23 = tuple16_1;
        switch (variant23.tag) {
          case 'found': {
            const e = variant23.val;
            dataView(memory0).setInt8(base + 8, 0, true);
            var {text: v18_0, realPath: v18_1, realFolder: v18_2 } = e;
            var ptr19 = utf8Encode(v18_0, realloc0, memory0);
            var len19 = utf8EncodedLen;
            dataView(memory0).setInt32(base + 16, len19, true);
            dataView(memory0).setInt32(base + 12, ptr19, true);
            var ptr20 = utf8Encode(v18_1, realloc0, memory0);
            var len20 = utf8EncodedLen;
            dataView(memory0).setInt32(base + 24, len20, true);
            dataView(memory0).setInt32(base + 20, ptr20, true);
            var ptr21 = utf8Encode(v18_2, realloc0, memory0);
            var len21 = utf8EncodedLen;
            dataView(memory0).setInt32(base + 32, len21, true);
            dataView(memory0).setInt32(base + 28, ptr21, true);
            break;
          }
          case 'missing': {
            dataView(memory0).setInt8(base + 8, 1, true);
            break;
          }
          case 'too-large': {
            dataView(memory0).setInt8(base + 8, 2, true);
            break;
          }
          case 'unreadable': {
            const e = variant23.val;
            dataView(memory0).setInt8(base + 8, 3, true);
            var ptr22 = utf8Encode(e, realloc0, memory0);
            var len22 = utf8EncodedLen;
            dataView(memory0).setInt32(base + 16, len22, true);
            dataView(memory0).setInt32(base + 12, ptr22, true);
            break;
          }
          default: {
            throw new TypeError(`invalid variant tag value \`${JSON.stringify(variant23.tag)}\` (received \`${variant23}\`) specified for \`Content\``);
          }
        }
      }
      const ret = policy010Resolve(result4, len4, variant6_0, variant6_1, variant6_2, variant8_0, variant8_1, variant8_2, variant10_0, variant10_1, variant10_2, result15, len15, result24, len24);
      let variant36;
      switch (dataView(memory0).getUint8(ret + 0, true)) {
        case 0: {
          let variant26;
          switch (dataView(memory0).getUint8(ret + 4, true)) {
            case 0: {
              variant26 = undefined;
              break;
            }
            case 1: {
              let enum25;
              switch (dataView(memory0).getUint8(ret + 5, true)) {
                case 0: {
                  enum25 = 'telegram';
                  break;
                }
                case 1: {
                  enum25 = 'discord';
                  break;
                }
                case 2: {
                  enum25 = 'slack';
                  break;
                }
                case 3: {
                  enum25 = 'openai';
                  break;
                }
                case 4: {
                  enum25 = 'anthropic';
                  break;
                }
                case 5: {
                  enum25 = 'gemini';
                  break;
                }
                case 6: {
                  enum25 = 'http';
                  break;
                }
                default: {
                  throw new TypeError('invalid discriminant specified for Provider');
                }
              }
              variant26 = enum25;
              break;
            }
            default: {
              throw new TypeError('invalid variant discriminant for option');
            }
          }
          var len32 = dataView(memory0).getInt32(ret + 12, true);
          var base32 = dataView(memory0).getInt32(ret + 8, true);
          var result32 = [];
          for (let i = 0; i < len32; i++) {
            const base = base32 + i * 40;
            let enum27;
            switch (dataView(memory0).getUint8(base + 0, true)) {
              case 0: {
                enum27 = 'telegram';
                break;
              }
              case 1: {
                enum27 = 'discord';
                break;
              }
              case 2: {
                enum27 = 'slack';
                break;
              }
              case 3: {
                enum27 = 'openai';
                break;
              }
              case 4: {
                enum27 = 'anthropic';
                break;
              }
              case 5: {
                enum27 = 'gemini';
                break;
              }
              case 6: {
                enum27 = 'http';
                break;
              }
              default: {
                throw new TypeError('invalid discriminant specified for Provider');
              }
            }
            var ptr28 = dataView(memory0).getInt32(base + 4, true);
            var len28 = dataView(memory0).getInt32(base + 8, true);
            var result28 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr28, len28));
            let variant30;
            switch (dataView(memory0).getUint8(base + 16, true)) {
              case 0: {
                variant30= {
                  tag: 'null',
                };
                break;
              }
              case 1: {
                variant30= {
                  tag: 'number',
                  val: dataView(memory0).getFloat64(base + 24, true)
                };
                break;
              }
              case 2: {
                var ptr29 = dataView(memory0).getInt32(base + 24, true);
                var len29 = dataView(memory0).getInt32(base + 28, true);
                var result29 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr29, len29));
                variant30= {
                  tag: 'text',
                  val: result29
                };
                break;
              }
              case 3: {
                variant30= {
                  tag: 'other',
                };
                break;
              }
              default: {
                throw new TypeError('invalid variant discriminant for Value');
              }
            }
            var ptr31 = dataView(memory0).getInt32(base + 32, true);
            var len31 = dataView(memory0).getInt32(base + 36, true);
            var result31 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr31, len31));
            result32.push({
              provider: enum27,
              key: result28,
              value: variant30,
              source: result31,
            });
          }
          variant36= {
            tag: 'ok',
            val: {
              provider: variant26,
              overrides: result32,
            }
          };
          break;
        }
        case 1: {
          let variant35;
          switch (dataView(memory0).getUint8(ret + 4, true)) {
            case 0: {
              var ptr33 = dataView(memory0).getInt32(ret + 8, true);
              var len33 = dataView(memory0).getInt32(ret + 12, true);
              var result33 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr33, len33));
              variant35= {
                tag: 'need-file',
                val: {
                  path: result33,
                  maxBytes: dataView(memory0).getInt32(ret + 16, true) >>> 0,
                }
              };
              break;
            }
            case 1: {
              var ptr34 = dataView(memory0).getInt32(ret + 8, true);
              var len34 = dataView(memory0).getInt32(ret + 12, true);
              var result34 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr34, len34));
              variant35= {
                tag: 'invalid',
                val: result34
              };
              break;
            }
            default: {
              throw new TypeError('invalid variant discriminant for Unresolved');
            }
          }
          variant36= {
            tag: 'err',
            val: variant35
          };
          break;
        }
        default: {
          throw new TypeError('invalid variant discriminant for expected');
        }
      }
      const retVal = variant36;
      postReturn2(ret);
      if (typeof retVal === 'object' && retVal.tag === 'err') {
        throw new ComponentError(retVal.val);
      }
      return retVal.val;
    }
    let policy010Start;
    
    function start(arg0, arg1, arg2, arg3) {
      var {provider: v0_0, overrides: v0_1 } = arg0;
      var variant2 = v0_0;
      let variant2_0;
      let variant2_1;
      if (variant2 === null || variant2=== undefined) {
        variant2_0 = 0;
        variant2_1 = 0;
      } else {
        const e = variant2;
        var val1 = e;
        let enum1;
        switch (val1) {
          case 'telegram': {
            enum1 = 0;
            break;
          }
          case 'discord': {
            enum1 = 1;
            break;
          }
          case 'slack': {
            enum1 = 2;
            break;
          }
          case 'openai': {
            enum1 = 3;
            break;
          }
          case 'anthropic': {
            enum1 = 4;
            break;
          }
          case 'gemini': {
            enum1 = 5;
            break;
          }
          case 'http': {
            enum1 = 6;
            break;
          }
          default: {
            if ((e) instanceof Error) {
              console.error(e);
            }
            
            throw new TypeError(`"${val1}" is not one of the cases of provider`);
          }
        }
        variant2_0 = 1;
        variant2_1 = enum1;
      }
      var vec9 = v0_1;
      var len9 = vec9.length;
      var result9 = realloc0(0, 0, 8, len9 * 40);
      for (let i = 0; i < vec9.length; i++) {
        const e = vec9[i];
        const base = result9 + i * 40;var {provider: v3_0, key: v3_1, value: v3_2, source: v3_3 } = e;
        var val4 = v3_0;
        let enum4;
        switch (val4) {
          case 'telegram': {
            enum4 = 0;
            break;
          }
          case 'discord': {
            enum4 = 1;
            break;
          }
          case 'slack': {
            enum4 = 2;
            break;
          }
          case 'openai': {
            enum4 = 3;
            break;
          }
          case 'anthropic': {
            enum4 = 4;
            break;
          }
          case 'gemini': {
            enum4 = 5;
            break;
          }
          case 'http': {
            enum4 = 6;
            break;
          }
          default: {
            if ((v3_0) instanceof Error) {
              console.error(v3_0);
            }
            
            throw new TypeError(`"${val4}" is not one of the cases of provider`);
          }
        }
        dataView(memory0).setInt8(base + 0, enum4, true);
        var ptr5 = utf8Encode(v3_1, realloc0, memory0);
        var len5 = utf8EncodedLen;
        dataView(memory0).setInt32(base + 8, len5, true);
        dataView(memory0).setInt32(base + 4, ptr5, true);
        var variant7 = v3_2;
        switch (variant7.tag) {
          case 'null': {
            dataView(memory0).setInt8(base + 16, 0, true);
            break;
          }
          case 'number': {
            const e = variant7.val;
            dataView(memory0).setInt8(base + 16, 1, true);
            dataView(memory0).setFloat64(base + 24, +e, true);
            break;
          }
          case 'text': {
            const e = variant7.val;
            dataView(memory0).setInt8(base + 16, 2, true);
            var ptr6 = utf8Encode(e, realloc0, memory0);
            var len6 = utf8EncodedLen;
            dataView(memory0).setInt32(base + 28, len6, true);
            dataView(memory0).setInt32(base + 24, ptr6, true);
            break;
          }
          case 'other': {
            dataView(memory0).setInt8(base + 16, 3, true);
            break;
          }
          default: {
            throw new TypeError(`invalid variant tag value \`${JSON.stringify(variant7.tag)}\` (received \`${variant7}\`) specified for \`Value\``);
          }
        }
        var ptr8 = utf8Encode(v3_3, realloc0, memory0);
        var len8 = utf8EncodedLen;
        dataView(memory0).setInt32(base + 36, len8, true);
        dataView(memory0).setInt32(base + 32, ptr8, true);
      }
      policy010Start(variant2_0, variant2_1, result9, len9, toUint64(arg1), toUint64(arg2), arg3 ? 1 : 0);
    }
    let policy010Enter;
    
    function enter(arg0, arg1, arg2, arg3, arg4) {
      var ptr0 = utf8Encode(arg2, realloc0, memory0);
      var len0 = utf8EncodedLen;
      var ptr1 = utf8Encode(arg3, realloc0, memory0);
      var len1 = utf8EncodedLen;
      var ptr2 = utf8Encode(arg4, realloc0, memory0);
      var len2 = utf8EncodedLen;
      policy010Enter(toUint32(arg0), +arg1, ptr0, len0, ptr1, len1, ptr2, len2);
    }
    let policy010Arrive;
    
    function arrive(arg0, arg1, arg2, arg3) {
      var ptr0 = utf8Encode(arg1, realloc0, memory0);
      var len0 = utf8EncodedLen;
      policy010Arrive(toUint32(arg0), ptr0, len0, toUint32(arg2), arg3 ? 1 : 0);
    }
    let policy010Supply;
    
    function supply(arg0, arg1) {
      var vec2 = arg1;
      var len2 = vec2.length;
      var result2 = realloc0(0, 0, 4, len2 * 16);
      for (let i = 0; i < vec2.length; i++) {
        const e = vec2[i];
        const base = result2 + i * 16;var {offset: v0_0, size: v0_1, text: v0_2 } = e;
        dataView(memory0).setInt32(base + 0, toUint32(v0_0), true);
        dataView(memory0).setInt32(base + 4, toUint32(v0_1), true);
        var ptr1 = utf8Encode(v0_2, realloc0, memory0);
        var len1 = utf8EncodedLen;
        dataView(memory0).setInt32(base + 12, len1, true);
        dataView(memory0).setInt32(base + 8, ptr1, true);
      }
      policy010Supply(toUint32(arg0), result2, len2);
    }
    let policy010Resume;
    
    function resume(arg0, arg1, arg2) {
      var variant1 = arg2;
      let variant1_0;
      let variant1_1;
      let variant1_2;
      if (variant1 === null || variant1=== undefined) {
        variant1_0 = 0;
        variant1_1 = 0;
        variant1_2 = 0;
      } else {
        const e = variant1;
        var ptr0 = utf8Encode(e, realloc0, memory0);
        var len0 = utf8EncodedLen;
        variant1_0 = 1;
        variant1_1 = ptr0;
        variant1_2 = len0;
      }
      policy010Resume(toUint32(arg0), +arg1, variant1_0, variant1_1, variant1_2);
    }
    let policy010Redirected;
    
    function redirected(arg0) {
      policy010Redirected(toUint32(arg0));
    }
    let policy010Observe;
    
    function observe(arg0, arg1, arg2, arg3) {
      var ptr0 = utf8Encode(arg3, realloc0, memory0);
      var len0 = utf8EncodedLen;
      policy010Observe(toUint32(arg0), +arg1, toUint16(arg2), ptr0, len0);
    }
    let policy010Inspect;
    
    function inspect(arg0, arg1, arg2) {
      var ptr0 = utf8Encode(arg1, realloc0, memory0);
      var len0 = utf8EncodedLen;
      var val1 = arg2;
      let enum1;
      switch (val1) {
        case 'open': {
          enum1 = 0;
          break;
        }
        case 'ended': {
          enum1 = 1;
          break;
        }
        case 'broken': {
          enum1 = 2;
          break;
        }
        case 'cut': {
          enum1 = 3;
          break;
        }
        default: {
          if ((arg2) instanceof Error) {
            console.error(arg2);
          }
          
          throw new TypeError(`"${val1}" is not one of the cases of flow`);
        }
      }
      policy010Inspect(toUint32(arg0), ptr0, len0, enum1);
    }
    let policy010Fail;
    
    function fail(arg0, arg1) {
      var val0 = arg1;
      let enum0;
      switch (val0) {
        case 'dns': {
          enum0 = 0;
          break;
        }
        case 'connect': {
          enum0 = 1;
          break;
        }
        case 'handshake': {
          enum0 = 2;
          break;
        }
        case 'unsent': {
          enum0 = 3;
          break;
        }
        case 'certificate': {
          enum0 = 4;
          break;
        }
        case 'invalid-request': {
          enum0 = 5;
          break;
        }
        case 'reset': {
          enum0 = 6;
          break;
        }
        case 'timeout': {
          enum0 = 7;
          break;
        }
        case 'invalid-response': {
          enum0 = 8;
          break;
        }
        default: {
          if ((arg1) instanceof Error) {
            console.error(arg1);
          }
          
          throw new TypeError(`"${val0}" is not one of the cases of failure`);
        }
      }
      policy010Fail(toUint32(arg0), enum0);
    }
    let policy010Next;
    
    function next(arg0, arg1) {
      const ret = policy010Next(toUint32(arg0), +arg1);
      let variant17;
      switch (dataView(memory0).getUint8(ret + 0, true)) {
        case 0: {
          variant17= {
            tag: 'collect',
            val: {
              maxBytes: dataView(memory0).getInt32(ret + 8, true) >>> 0,
              until: dataView(memory0).getFloat64(ret + 16, true),
            }
          };
          break;
        }
        case 1: {
          variant17= {
            tag: 'read',
            val: dataView(memory0).getInt32(ret + 8, true) >>> 0
          };
          break;
        }
        case 2: {
          let variant0;
          switch (dataView(memory0).getUint8(ret + 8, true)) {
            case 0: {
              variant0 = undefined;
              break;
            }
            case 1: {
              variant0 = dataView(memory0).getFloat64(ret + 16, true);
              break;
            }
            default: {
              throw new TypeError('invalid variant discriminant for option');
            }
          }
          variant17= {
            tag: 'wait',
            val: variant0
          };
          break;
        }
        case 3: {
          let variant2;
          switch (dataView(memory0).getUint8(ret + 12, true)) {
            case 0: {
              variant2 = undefined;
              break;
            }
            case 1: {
              var ptr1 = dataView(memory0).getInt32(ret + 16, true);
              var len1 = dataView(memory0).getInt32(ret + 20, true);
              var result1 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr1, len1));
              variant2 = result1;
              break;
            }
            default: {
              throw new TypeError('invalid variant discriminant for option');
            }
          }
          var len4 = dataView(memory0).getInt32(ret + 28, true);
          var base4 = dataView(memory0).getInt32(ret + 24, true);
          var result4 = [];
          for (let i = 0; i < len4; i++) {
            const base = base4 + i * 8;
            var ptr3 = dataView(memory0).getInt32(base + 0, true);
            var len3 = dataView(memory0).getInt32(base + 4, true);
            var result3 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr3, len3));
            result4.push(result3);
          }
          var len6 = dataView(memory0).getInt32(ret + 36, true);
          var base6 = dataView(memory0).getInt32(ret + 32, true);
          var result6 = [];
          for (let i = 0; i < len6; i++) {
            const base = base6 + i * 16;
            var ptr5 = dataView(memory0).getInt32(base + 8, true);
            var len5 = dataView(memory0).getInt32(base + 12, true);
            var result5 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr5, len5));
            result6.push({
              start: dataView(memory0).getInt32(base + 0, true) >>> 0,
              end: dataView(memory0).getInt32(base + 4, true) >>> 0,
              text: result5,
            });
          }
          let variant8;
          switch (dataView(memory0).getUint8(ret + 40, true)) {
            case 0: {
              variant8 = undefined;
              break;
            }
            case 1: {
              var ptr7 = dataView(memory0).getInt32(ret + 44, true);
              var len7 = dataView(memory0).getInt32(ret + 48, true);
              var result7 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr7, len7));
              variant8 = result7;
              break;
            }
            default: {
              throw new TypeError('invalid variant discriminant for option');
            }
          }
          variant17= {
            tag: 'send',
            val: {
              timeoutMs: dataView(memory0).getInt32(ret + 8, true) >>> 0,
              query: variant2,
              dropHeaders: result4,
              splices: result6,
              nonce: variant8,
            }
          };
          break;
        }
        case 4: {
          variant17= {
            tag: 'inspect',
            val: {
              maxBytes: dataView(memory0).getInt32(ret + 8, true) >>> 0,
              until: dataView(memory0).getFloat64(ret + 16, true),
            }
          };
          break;
        }
        case 5: {
          let enum9;
          switch (dataView(memory0).getUint8(ret + 8, true)) {
            case 0: {
              enum9 = 'ok';
              break;
            }
            case 1: {
              enum9 = 'rejected';
              break;
            }
            case 2: {
              enum9 = 'exhausted';
              break;
            }
            case 3: {
              enum9 = 'deferred';
              break;
            }
            case 4: {
              enum9 = 'unknown';
              break;
            }
            default: {
              throw new TypeError('invalid discriminant specified for Outcome');
            }
          }
          let enum10;
          switch (dataView(memory0).getUint8(ret + 9, true)) {
            case 0: {
              enum10 = 'succeeded';
              break;
            }
            case 1: {
              enum10 = 'already-applied';
              break;
            }
            case 2: {
              enum10 = 'dns';
              break;
            }
            case 3: {
              enum10 = 'connect';
              break;
            }
            case 4: {
              enum10 = 'handshake';
              break;
            }
            case 5: {
              enum10 = 'unsent';
              break;
            }
            case 6: {
              enum10 = 'certificate';
              break;
            }
            case 7: {
              enum10 = 'invalid-request';
              break;
            }
            case 8: {
              enum10 = 'reset';
              break;
            }
            case 9: {
              enum10 = 'timeout';
              break;
            }
            case 10: {
              enum10 = 'invalid-response';
              break;
            }
            case 11: {
              enum10 = 'throttled';
              break;
            }
            case 12: {
              enum10 = 'unavailable';
              break;
            }
            case 13: {
              enum10 = 'server-error';
              break;
            }
            case 14: {
              enum10 = 'not-accepted';
              break;
            }
            case 15: {
              enum10 = 'conflict';
              break;
            }
            case 16: {
              enum10 = 'stream-error';
              break;
            }
            case 17: {
              enum10 = 'not-ready';
              break;
            }
            case 18: {
              enum10 = 'banned';
              break;
            }
            case 19: {
              enum10 = 'refused';
              break;
            }
            case 20: {
              enum10 = 'unauthorized';
              break;
            }
            case 21: {
              enum10 = 'quota-spent';
              break;
            }
            case 22: {
              enum10 = 'too-large';
              break;
            }
            case 23: {
              enum10 = 'unsupported';
              break;
            }
            case 24: {
              enum10 = 'partly-done';
              break;
            }
            case 25: {
              enum10 = 'markup';
              break;
            }
            case 26: {
              enum10 = 'markup-links-dropped';
              break;
            }
            case 27: {
              enum10 = 'in-line';
              break;
            }
            case 28: {
              enum10 = 'cool-down';
              break;
            }
            case 29: {
              enum10 = 'pacing';
              break;
            }
            case 30: {
              enum10 = 'outage';
              break;
            }
            case 31: {
              enum10 = 'memory';
              break;
            }
            case 32: {
              enum10 = 'budget';
              break;
            }
            case 33: {
              enum10 = 'queue-full';
              break;
            }
            case 34: {
              enum10 = 'credential-rested';
              break;
            }
            case 35: {
              enum10 = 'deadline';
              break;
            }
            case 36: {
              enum10 = 'cancelled';
              break;
            }
            case 37: {
              enum10 = 'interrupted';
              break;
            }
            case 38: {
              enum10 = 'shutdown';
              break;
            }
            case 39: {
              enum10 = 'policy-failed';
              break;
            }
            default: {
              throw new TypeError('invalid discriminant specified for Reason');
            }
          }
          let variant11;
          switch (dataView(memory0).getUint8(ret + 16, true)) {
            case 0: {
              variant11 = undefined;
              break;
            }
            case 1: {
              variant11 = dataView(memory0).getFloat64(ret + 24, true);
              break;
            }
            default: {
              throw new TypeError('invalid variant discriminant for option');
            }
          }
          var len14 = dataView(memory0).getInt32(ret + 36, true);
          var base14 = dataView(memory0).getInt32(ret + 32, true);
          var result14 = [];
          for (let i = 0; i < len14; i++) {
            const base = base14 + i * 16;
            var ptr12 = dataView(memory0).getInt32(base + 0, true);
            var len12 = dataView(memory0).getInt32(base + 4, true);
            var result12 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr12, len12));
            var ptr13 = dataView(memory0).getInt32(base + 8, true);
            var len13 = dataView(memory0).getInt32(base + 12, true);
            var result13 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr13, len13));
            result14.push([result12, result13]);
          }
          let variant16;
          switch (dataView(memory0).getUint8(ret + 40, true)) {
            case 0: {
              variant16 = undefined;
              break;
            }
            case 1: {
              var ptr15 = dataView(memory0).getInt32(ret + 48, true);
              var len15 = dataView(memory0).getInt32(ret + 52, true);
              var result15 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr15, len15));
              variant16 = {
                status: clampGuest(dataView(memory0).getUint16(ret + 44, true), 0, 65535),
                body: result15,
              };
              break;
            }
            default: {
              throw new TypeError('invalid variant discriminant for option');
            }
          }
          variant17= {
            tag: 'done',
            val: {
              outcome: enum9,
              reason: enum10,
              attempts: dataView(memory0).getInt32(ret + 12, true) >>> 0,
              waitMs: variant11,
              headers: result14,
              reply: variant16,
            }
          };
          break;
        }
        default: {
          throw new TypeError('invalid variant discriminant for Step');
        }
      }
      var ptr18 = dataView(memory0).getInt32(ret + 56, true);
      var len18 = dataView(memory0).getInt32(ret + 60, true);
      var result18 = new Uint32Array(memory0.buffer.slice(ptr18, ptr18 + len18 * 4));
      var len32 = dataView(memory0).getInt32(ret + 68, true);
      var base32 = dataView(memory0).getInt32(ret + 64, true);
      var result32 = [];
      for (let i = 0; i < len32; i++) {
        const base = base32 + i * 56;
        let enum19;
        switch (dataView(memory0).getUint8(base + 0, true)) {
          case 0: {
            enum19 = 'retry';
            break;
          }
          case 1: {
            enum19 = 'wait';
            break;
          }
          case 2: {
            enum19 = 'fallback';
            break;
          }
          case 3: {
            enum19 = 'outcome';
            break;
          }
          default: {
            throw new TypeError('invalid discriminant specified for EventKind');
          }
        }
        let enum20;
        switch (dataView(memory0).getUint8(base + 1, true)) {
          case 0: {
            enum20 = 'telegram';
            break;
          }
          case 1: {
            enum20 = 'discord';
            break;
          }
          case 2: {
            enum20 = 'slack';
            break;
          }
          case 3: {
            enum20 = 'openai';
            break;
          }
          case 4: {
            enum20 = 'anthropic';
            break;
          }
          case 5: {
            enum20 = 'gemini';
            break;
          }
          case 6: {
            enum20 = 'http';
            break;
          }
          default: {
            throw new TypeError('invalid discriminant specified for Provider');
          }
        }
        let variant22;
        switch (dataView(memory0).getUint8(base + 4, true)) {
          case 0: {
            variant22 = undefined;
            break;
          }
          case 1: {
            var ptr21 = dataView(memory0).getInt32(base + 8, true);
            var len21 = dataView(memory0).getInt32(base + 12, true);
            var result21 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr21, len21));
            variant22 = result21;
            break;
          }
          default: {
            throw new TypeError('invalid variant discriminant for option');
          }
        }
        let enum23;
        switch (dataView(memory0).getUint8(base + 20, true)) {
          case 0: {
            enum23 = 'succeeded';
            break;
          }
          case 1: {
            enum23 = 'already-applied';
            break;
          }
          case 2: {
            enum23 = 'dns';
            break;
          }
          case 3: {
            enum23 = 'connect';
            break;
          }
          case 4: {
            enum23 = 'handshake';
            break;
          }
          case 5: {
            enum23 = 'unsent';
            break;
          }
          case 6: {
            enum23 = 'certificate';
            break;
          }
          case 7: {
            enum23 = 'invalid-request';
            break;
          }
          case 8: {
            enum23 = 'reset';
            break;
          }
          case 9: {
            enum23 = 'timeout';
            break;
          }
          case 10: {
            enum23 = 'invalid-response';
            break;
          }
          case 11: {
            enum23 = 'throttled';
            break;
          }
          case 12: {
            enum23 = 'unavailable';
            break;
          }
          case 13: {
            enum23 = 'server-error';
            break;
          }
          case 14: {
            enum23 = 'not-accepted';
            break;
          }
          case 15: {
            enum23 = 'conflict';
            break;
          }
          case 16: {
            enum23 = 'stream-error';
            break;
          }
          case 17: {
            enum23 = 'not-ready';
            break;
          }
          case 18: {
            enum23 = 'banned';
            break;
          }
          case 19: {
            enum23 = 'refused';
            break;
          }
          case 20: {
            enum23 = 'unauthorized';
            break;
          }
          case 21: {
            enum23 = 'quota-spent';
            break;
          }
          case 22: {
            enum23 = 'too-large';
            break;
          }
          case 23: {
            enum23 = 'unsupported';
            break;
          }
          case 24: {
            enum23 = 'partly-done';
            break;
          }
          case 25: {
            enum23 = 'markup';
            break;
          }
          case 26: {
            enum23 = 'markup-links-dropped';
            break;
          }
          case 27: {
            enum23 = 'in-line';
            break;
          }
          case 28: {
            enum23 = 'cool-down';
            break;
          }
          case 29: {
            enum23 = 'pacing';
            break;
          }
          case 30: {
            enum23 = 'outage';
            break;
          }
          case 31: {
            enum23 = 'memory';
            break;
          }
          case 32: {
            enum23 = 'budget';
            break;
          }
          case 33: {
            enum23 = 'queue-full';
            break;
          }
          case 34: {
            enum23 = 'credential-rested';
            break;
          }
          case 35: {
            enum23 = 'deadline';
            break;
          }
          case 36: {
            enum23 = 'cancelled';
            break;
          }
          case 37: {
            enum23 = 'interrupted';
            break;
          }
          case 38: {
            enum23 = 'shutdown';
            break;
          }
          case 39: {
            enum23 = 'policy-failed';
            break;
          }
          default: {
            throw new TypeError('invalid discriminant specified for Reason');
          }
        }
        let variant24;
        switch (dataView(memory0).getUint8(base + 22, true)) {
          case 0: {
            variant24 = undefined;
            break;
          }
          case 1: {
            variant24 = clampGuest(dataView(memory0).getUint16(base + 24, true), 0, 65535);
            break;
          }
          default: {
            throw new TypeError('invalid variant discriminant for option');
          }
        }
        let variant25;
        switch (dataView(memory0).getUint8(base + 32, true)) {
          case 0: {
            variant25 = undefined;
            break;
          }
          case 1: {
            variant25 = dataView(memory0).getFloat64(base + 40, true);
            break;
          }
          default: {
            throw new TypeError('invalid variant discriminant for option');
          }
        }
        let variant27;
        switch (dataView(memory0).getUint8(base + 48, true)) {
          case 0: {
            variant27 = undefined;
            break;
          }
          case 1: {
            let enum26;
            switch (dataView(memory0).getUint8(base + 49, true)) {
              case 0: {
                enum26 = 'backoff';
                break;
              }
              case 1: {
                enum26 = 'body';
                break;
              }
              case 2: {
                enum26 = 'retry-after-ms';
                break;
              }
              case 3: {
                enum26 = 'retry-after';
                break;
              }
              case 4: {
                enum26 = 'message';
                break;
              }
              case 5: {
                enum26 = 'limit-reset';
                break;
              }
              case 6: {
                enum26 = 'edge-ban';
                break;
              }
              default: {
                throw new TypeError('invalid discriminant specified for DelaySource');
              }
            }
            variant27 = enum26;
            break;
          }
          default: {
            throw new TypeError('invalid variant discriminant for option');
          }
        }
        let variant29;
        switch (dataView(memory0).getUint8(base + 50, true)) {
          case 0: {
            variant29 = undefined;
            break;
          }
          case 1: {
            let enum28;
            switch (dataView(memory0).getUint8(base + 51, true)) {
              case 0: {
                enum28 = 'unprocessed';
                break;
              }
              case 1: {
                enum28 = 'repeatable';
                break;
              }
              case 2: {
                enum28 = 'deduplicated';
                break;
              }
              case 3: {
                enum28 = 'on-unknown';
                break;
              }
              default: {
                throw new TypeError('invalid discriminant specified for Ground');
              }
            }
            variant29 = enum28;
            break;
          }
          default: {
            throw new TypeError('invalid variant discriminant for option');
          }
        }
        let variant31;
        switch (dataView(memory0).getUint8(base + 52, true)) {
          case 0: {
            variant31 = undefined;
            break;
          }
          case 1: {
            let enum30;
            switch (dataView(memory0).getUint8(base + 53, true)) {
              case 0: {
                enum30 = 'ok';
                break;
              }
              case 1: {
                enum30 = 'rejected';
                break;
              }
              case 2: {
                enum30 = 'exhausted';
                break;
              }
              case 3: {
                enum30 = 'deferred';
                break;
              }
              case 4: {
                enum30 = 'unknown';
                break;
              }
              default: {
                throw new TypeError('invalid discriminant specified for Outcome');
              }
            }
            variant31 = enum30;
            break;
          }
          default: {
            throw new TypeError('invalid variant discriminant for option');
          }
        }
        result32.push({
          kind: enum19,
          provider: enum20,
          route: variant22,
          attempt: dataView(memory0).getInt32(base + 16, true) >>> 0,
          reason: enum23,
          status: variant24,
          delayMs: variant25,
          delaySource: variant27,
          ground: variant29,
          outcome: variant31,
        });
      }
      var len35 = dataView(memory0).getInt32(ret + 76, true);
      var base35 = dataView(memory0).getInt32(ret + 72, true);
      var result35 = [];
      for (let i = 0; i < len35; i++) {
        const base = base35 + i * 64;
        let variant34;
        switch (dataView(memory0).getUint8(base + 24, true)) {
          case 0: {
            let enum33;
            switch (dataView(memory0).getUint8(base + 32, true)) {
              case 0: {
                enum33 = 'succeeded';
                break;
              }
              case 1: {
                enum33 = 'already-applied';
                break;
              }
              case 2: {
                enum33 = 'dns';
                break;
              }
              case 3: {
                enum33 = 'connect';
                break;
              }
              case 4: {
                enum33 = 'handshake';
                break;
              }
              case 5: {
                enum33 = 'unsent';
                break;
              }
              case 6: {
                enum33 = 'certificate';
                break;
              }
              case 7: {
                enum33 = 'invalid-request';
                break;
              }
              case 8: {
                enum33 = 'reset';
                break;
              }
              case 9: {
                enum33 = 'timeout';
                break;
              }
              case 10: {
                enum33 = 'invalid-response';
                break;
              }
              case 11: {
                enum33 = 'throttled';
                break;
              }
              case 12: {
                enum33 = 'unavailable';
                break;
              }
              case 13: {
                enum33 = 'server-error';
                break;
              }
              case 14: {
                enum33 = 'not-accepted';
                break;
              }
              case 15: {
                enum33 = 'conflict';
                break;
              }
              case 16: {
                enum33 = 'stream-error';
                break;
              }
              case 17: {
                enum33 = 'not-ready';
                break;
              }
              case 18: {
                enum33 = 'banned';
                break;
              }
              case 19: {
                enum33 = 'refused';
                break;
              }
              case 20: {
                enum33 = 'unauthorized';
                break;
              }
              case 21: {
                enum33 = 'quota-spent';
                break;
              }
              case 22: {
                enum33 = 'too-large';
                break;
              }
              case 23: {
                enum33 = 'unsupported';
                break;
              }
              case 24: {
                enum33 = 'partly-done';
                break;
              }
              case 25: {
                enum33 = 'markup';
                break;
              }
              case 26: {
                enum33 = 'markup-links-dropped';
                break;
              }
              case 27: {
                enum33 = 'in-line';
                break;
              }
              case 28: {
                enum33 = 'cool-down';
                break;
              }
              case 29: {
                enum33 = 'pacing';
                break;
              }
              case 30: {
                enum33 = 'outage';
                break;
              }
              case 31: {
                enum33 = 'memory';
                break;
              }
              case 32: {
                enum33 = 'budget';
                break;
              }
              case 33: {
                enum33 = 'queue-full';
                break;
              }
              case 34: {
                enum33 = 'credential-rested';
                break;
              }
              case 35: {
                enum33 = 'deadline';
                break;
              }
              case 36: {
                enum33 = 'cancelled';
                break;
              }
              case 37: {
                enum33 = 'interrupted';
                break;
              }
              case 38: {
                enum33 = 'shutdown';
                break;
              }
              case 39: {
                enum33 = 'policy-failed';
                break;
              }
              default: {
                throw new TypeError('invalid discriminant specified for Reason');
              }
            }
            variant34= {
              tag: 'hold',
              val: enum33
            };
            break;
          }
          case 1: {
            variant34= {
              tag: 'allowance',
              val: {
                meter: clampGuest(dataView(memory0).getUint8(base + 32, true), 0, 255),
                perSecond: dataView(memory0).getFloat64(base + 40, true),
                capacity: dataView(memory0).getFloat64(base + 48, true),
                remaining: dataView(memory0).getFloat64(base + 56, true),
              }
            };
            break;
          }
          case 2: {
            variant34= {
              tag: 'pace',
              val: dataView(memory0).getFloat64(base + 32, true)
            };
            break;
          }
          default: {
            throw new TypeError('invalid variant discriminant for Fact');
          }
        }
        result35.push({
          scope: BigInt.asUintN(64, dataView(memory0).getBigInt64(base + 0, true)),
          teacher: dataView(memory0).getInt32(base + 8, true) >>> 0,
          topic: clampGuest(dataView(memory0).getUint8(base + 12, true), 0, 255),
          ttlMs: dataView(memory0).getFloat64(base + 16, true),
          fact: variant34,
        });
      }
      const retVal = {
        step: variant17,
        wake: result18,
        events: result32,
        lessons: result35,
      };
      postReturn3(ret);
      return retVal;
    }
    let policy010Cancel;
    
    function cancel(arg0, arg1) {
      const ret = policy010Cancel(toUint32(arg0), +arg1);
      let variant17;
      switch (dataView(memory0).getUint8(ret + 0, true)) {
        case 0: {
          variant17= {
            tag: 'collect',
            val: {
              maxBytes: dataView(memory0).getInt32(ret + 8, true) >>> 0,
              until: dataView(memory0).getFloat64(ret + 16, true),
            }
          };
          break;
        }
        case 1: {
          variant17= {
            tag: 'read',
            val: dataView(memory0).getInt32(ret + 8, true) >>> 0
          };
          break;
        }
        case 2: {
          let variant0;
          switch (dataView(memory0).getUint8(ret + 8, true)) {
            case 0: {
              variant0 = undefined;
              break;
            }
            case 1: {
              variant0 = dataView(memory0).getFloat64(ret + 16, true);
              break;
            }
            default: {
              throw new TypeError('invalid variant discriminant for option');
            }
          }
          variant17= {
            tag: 'wait',
            val: variant0
          };
          break;
        }
        case 3: {
          let variant2;
          switch (dataView(memory0).getUint8(ret + 12, true)) {
            case 0: {
              variant2 = undefined;
              break;
            }
            case 1: {
              var ptr1 = dataView(memory0).getInt32(ret + 16, true);
              var len1 = dataView(memory0).getInt32(ret + 20, true);
              var result1 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr1, len1));
              variant2 = result1;
              break;
            }
            default: {
              throw new TypeError('invalid variant discriminant for option');
            }
          }
          var len4 = dataView(memory0).getInt32(ret + 28, true);
          var base4 = dataView(memory0).getInt32(ret + 24, true);
          var result4 = [];
          for (let i = 0; i < len4; i++) {
            const base = base4 + i * 8;
            var ptr3 = dataView(memory0).getInt32(base + 0, true);
            var len3 = dataView(memory0).getInt32(base + 4, true);
            var result3 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr3, len3));
            result4.push(result3);
          }
          var len6 = dataView(memory0).getInt32(ret + 36, true);
          var base6 = dataView(memory0).getInt32(ret + 32, true);
          var result6 = [];
          for (let i = 0; i < len6; i++) {
            const base = base6 + i * 16;
            var ptr5 = dataView(memory0).getInt32(base + 8, true);
            var len5 = dataView(memory0).getInt32(base + 12, true);
            var result5 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr5, len5));
            result6.push({
              start: dataView(memory0).getInt32(base + 0, true) >>> 0,
              end: dataView(memory0).getInt32(base + 4, true) >>> 0,
              text: result5,
            });
          }
          let variant8;
          switch (dataView(memory0).getUint8(ret + 40, true)) {
            case 0: {
              variant8 = undefined;
              break;
            }
            case 1: {
              var ptr7 = dataView(memory0).getInt32(ret + 44, true);
              var len7 = dataView(memory0).getInt32(ret + 48, true);
              var result7 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr7, len7));
              variant8 = result7;
              break;
            }
            default: {
              throw new TypeError('invalid variant discriminant for option');
            }
          }
          variant17= {
            tag: 'send',
            val: {
              timeoutMs: dataView(memory0).getInt32(ret + 8, true) >>> 0,
              query: variant2,
              dropHeaders: result4,
              splices: result6,
              nonce: variant8,
            }
          };
          break;
        }
        case 4: {
          variant17= {
            tag: 'inspect',
            val: {
              maxBytes: dataView(memory0).getInt32(ret + 8, true) >>> 0,
              until: dataView(memory0).getFloat64(ret + 16, true),
            }
          };
          break;
        }
        case 5: {
          let enum9;
          switch (dataView(memory0).getUint8(ret + 8, true)) {
            case 0: {
              enum9 = 'ok';
              break;
            }
            case 1: {
              enum9 = 'rejected';
              break;
            }
            case 2: {
              enum9 = 'exhausted';
              break;
            }
            case 3: {
              enum9 = 'deferred';
              break;
            }
            case 4: {
              enum9 = 'unknown';
              break;
            }
            default: {
              throw new TypeError('invalid discriminant specified for Outcome');
            }
          }
          let enum10;
          switch (dataView(memory0).getUint8(ret + 9, true)) {
            case 0: {
              enum10 = 'succeeded';
              break;
            }
            case 1: {
              enum10 = 'already-applied';
              break;
            }
            case 2: {
              enum10 = 'dns';
              break;
            }
            case 3: {
              enum10 = 'connect';
              break;
            }
            case 4: {
              enum10 = 'handshake';
              break;
            }
            case 5: {
              enum10 = 'unsent';
              break;
            }
            case 6: {
              enum10 = 'certificate';
              break;
            }
            case 7: {
              enum10 = 'invalid-request';
              break;
            }
            case 8: {
              enum10 = 'reset';
              break;
            }
            case 9: {
              enum10 = 'timeout';
              break;
            }
            case 10: {
              enum10 = 'invalid-response';
              break;
            }
            case 11: {
              enum10 = 'throttled';
              break;
            }
            case 12: {
              enum10 = 'unavailable';
              break;
            }
            case 13: {
              enum10 = 'server-error';
              break;
            }
            case 14: {
              enum10 = 'not-accepted';
              break;
            }
            case 15: {
              enum10 = 'conflict';
              break;
            }
            case 16: {
              enum10 = 'stream-error';
              break;
            }
            case 17: {
              enum10 = 'not-ready';
              break;
            }
            case 18: {
              enum10 = 'banned';
              break;
            }
            case 19: {
              enum10 = 'refused';
              break;
            }
            case 20: {
              enum10 = 'unauthorized';
              break;
            }
            case 21: {
              enum10 = 'quota-spent';
              break;
            }
            case 22: {
              enum10 = 'too-large';
              break;
            }
            case 23: {
              enum10 = 'unsupported';
              break;
            }
            case 24: {
              enum10 = 'partly-done';
              break;
            }
            case 25: {
              enum10 = 'markup';
              break;
            }
            case 26: {
              enum10 = 'markup-links-dropped';
              break;
            }
            case 27: {
              enum10 = 'in-line';
              break;
            }
            case 28: {
              enum10 = 'cool-down';
              break;
            }
            case 29: {
              enum10 = 'pacing';
              break;
            }
            case 30: {
              enum10 = 'outage';
              break;
            }
            case 31: {
              enum10 = 'memory';
              break;
            }
            case 32: {
              enum10 = 'budget';
              break;
            }
            case 33: {
              enum10 = 'queue-full';
              break;
            }
            case 34: {
              enum10 = 'credential-rested';
              break;
            }
            case 35: {
              enum10 = 'deadline';
              break;
            }
            case 36: {
              enum10 = 'cancelled';
              break;
            }
            case 37: {
              enum10 = 'interrupted';
              break;
            }
            case 38: {
              enum10 = 'shutdown';
              break;
            }
            case 39: {
              enum10 = 'policy-failed';
              break;
            }
            default: {
              throw new TypeError('invalid discriminant specified for Reason');
            }
          }
          let variant11;
          switch (dataView(memory0).getUint8(ret + 16, true)) {
            case 0: {
              variant11 = undefined;
              break;
            }
            case 1: {
              variant11 = dataView(memory0).getFloat64(ret + 24, true);
              break;
            }
            default: {
              throw new TypeError('invalid variant discriminant for option');
            }
          }
          var len14 = dataView(memory0).getInt32(ret + 36, true);
          var base14 = dataView(memory0).getInt32(ret + 32, true);
          var result14 = [];
          for (let i = 0; i < len14; i++) {
            const base = base14 + i * 16;
            var ptr12 = dataView(memory0).getInt32(base + 0, true);
            var len12 = dataView(memory0).getInt32(base + 4, true);
            var result12 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr12, len12));
            var ptr13 = dataView(memory0).getInt32(base + 8, true);
            var len13 = dataView(memory0).getInt32(base + 12, true);
            var result13 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr13, len13));
            result14.push([result12, result13]);
          }
          let variant16;
          switch (dataView(memory0).getUint8(ret + 40, true)) {
            case 0: {
              variant16 = undefined;
              break;
            }
            case 1: {
              var ptr15 = dataView(memory0).getInt32(ret + 48, true);
              var len15 = dataView(memory0).getInt32(ret + 52, true);
              var result15 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr15, len15));
              variant16 = {
                status: clampGuest(dataView(memory0).getUint16(ret + 44, true), 0, 65535),
                body: result15,
              };
              break;
            }
            default: {
              throw new TypeError('invalid variant discriminant for option');
            }
          }
          variant17= {
            tag: 'done',
            val: {
              outcome: enum9,
              reason: enum10,
              attempts: dataView(memory0).getInt32(ret + 12, true) >>> 0,
              waitMs: variant11,
              headers: result14,
              reply: variant16,
            }
          };
          break;
        }
        default: {
          throw new TypeError('invalid variant discriminant for Step');
        }
      }
      var ptr18 = dataView(memory0).getInt32(ret + 56, true);
      var len18 = dataView(memory0).getInt32(ret + 60, true);
      var result18 = new Uint32Array(memory0.buffer.slice(ptr18, ptr18 + len18 * 4));
      var len32 = dataView(memory0).getInt32(ret + 68, true);
      var base32 = dataView(memory0).getInt32(ret + 64, true);
      var result32 = [];
      for (let i = 0; i < len32; i++) {
        const base = base32 + i * 56;
        let enum19;
        switch (dataView(memory0).getUint8(base + 0, true)) {
          case 0: {
            enum19 = 'retry';
            break;
          }
          case 1: {
            enum19 = 'wait';
            break;
          }
          case 2: {
            enum19 = 'fallback';
            break;
          }
          case 3: {
            enum19 = 'outcome';
            break;
          }
          default: {
            throw new TypeError('invalid discriminant specified for EventKind');
          }
        }
        let enum20;
        switch (dataView(memory0).getUint8(base + 1, true)) {
          case 0: {
            enum20 = 'telegram';
            break;
          }
          case 1: {
            enum20 = 'discord';
            break;
          }
          case 2: {
            enum20 = 'slack';
            break;
          }
          case 3: {
            enum20 = 'openai';
            break;
          }
          case 4: {
            enum20 = 'anthropic';
            break;
          }
          case 5: {
            enum20 = 'gemini';
            break;
          }
          case 6: {
            enum20 = 'http';
            break;
          }
          default: {
            throw new TypeError('invalid discriminant specified for Provider');
          }
        }
        let variant22;
        switch (dataView(memory0).getUint8(base + 4, true)) {
          case 0: {
            variant22 = undefined;
            break;
          }
          case 1: {
            var ptr21 = dataView(memory0).getInt32(base + 8, true);
            var len21 = dataView(memory0).getInt32(base + 12, true);
            var result21 = utf8Decoder.decode(new Uint8Array(memory0.buffer, ptr21, len21));
            variant22 = result21;
            break;
          }
          default: {
            throw new TypeError('invalid variant discriminant for option');
          }
        }
        let enum23;
        switch (dataView(memory0).getUint8(base + 20, true)) {
          case 0: {
            enum23 = 'succeeded';
            break;
          }
          case 1: {
            enum23 = 'already-applied';
            break;
          }
          case 2: {
            enum23 = 'dns';
            break;
          }
          case 3: {
            enum23 = 'connect';
            break;
          }
          case 4: {
            enum23 = 'handshake';
            break;
          }
          case 5: {
            enum23 = 'unsent';
            break;
          }
          case 6: {
            enum23 = 'certificate';
            break;
          }
          case 7: {
            enum23 = 'invalid-request';
            break;
          }
          case 8: {
            enum23 = 'reset';
            break;
          }
          case 9: {
            enum23 = 'timeout';
            break;
          }
          case 10: {
            enum23 = 'invalid-response';
            break;
          }
          case 11: {
            enum23 = 'throttled';
            break;
          }
          case 12: {
            enum23 = 'unavailable';
            break;
          }
          case 13: {
            enum23 = 'server-error';
            break;
          }
          case 14: {
            enum23 = 'not-accepted';
            break;
          }
          case 15: {
            enum23 = 'conflict';
            break;
          }
          case 16: {
            enum23 = 'stream-error';
            break;
          }
          case 17: {
            enum23 = 'not-ready';
            break;
          }
          case 18: {
            enum23 = 'banned';
            break;
          }
          case 19: {
            enum23 = 'refused';
            break;
          }
          case 20: {
            enum23 = 'unauthorized';
            break;
          }
          case 21: {
            enum23 = 'quota-spent';
            break;
          }
          case 22: {
            enum23 = 'too-large';
            break;
          }
          case 23: {
            enum23 = 'unsupported';
            break;
          }
          case 24: {
            enum23 = 'partly-done';
            break;
          }
          case 25: {
            enum23 = 'markup';
            break;
          }
          case 26: {
            enum23 = 'markup-links-dropped';
            break;
          }
          case 27: {
            enum23 = 'in-line';
            break;
          }
          case 28: {
            enum23 = 'cool-down';
            break;
          }
          case 29: {
            enum23 = 'pacing';
            break;
          }
          case 30: {
            enum23 = 'outage';
            break;
          }
          case 31: {
            enum23 = 'memory';
            break;
          }
          case 32: {
            enum23 = 'budget';
            break;
          }
          case 33: {
            enum23 = 'queue-full';
            break;
          }
          case 34: {
            enum23 = 'credential-rested';
            break;
          }
          case 35: {
            enum23 = 'deadline';
            break;
          }
          case 36: {
            enum23 = 'cancelled';
            break;
          }
          case 37: {
            enum23 = 'interrupted';
            break;
          }
          case 38: {
            enum23 = 'shutdown';
            break;
          }
          case 39: {
            enum23 = 'policy-failed';
            break;
          }
          default: {
            throw new TypeError('invalid discriminant specified for Reason');
          }
        }
        let variant24;
        switch (dataView(memory0).getUint8(base + 22, true)) {
          case 0: {
            variant24 = undefined;
            break;
          }
          case 1: {
            variant24 = clampGuest(dataView(memory0).getUint16(base + 24, true), 0, 65535);
            break;
          }
          default: {
            throw new TypeError('invalid variant discriminant for option');
          }
        }
        let variant25;
        switch (dataView(memory0).getUint8(base + 32, true)) {
          case 0: {
            variant25 = undefined;
            break;
          }
          case 1: {
            variant25 = dataView(memory0).getFloat64(base + 40, true);
            break;
          }
          default: {
            throw new TypeError('invalid variant discriminant for option');
          }
        }
        let variant27;
        switch (dataView(memory0).getUint8(base + 48, true)) {
          case 0: {
            variant27 = undefined;
            break;
          }
          case 1: {
            let enum26;
            switch (dataView(memory0).getUint8(base + 49, true)) {
              case 0: {
                enum26 = 'backoff';
                break;
              }
              case 1: {
                enum26 = 'body';
                break;
              }
              case 2: {
                enum26 = 'retry-after-ms';
                break;
              }
              case 3: {
                enum26 = 'retry-after';
                break;
              }
              case 4: {
                enum26 = 'message';
                break;
              }
              case 5: {
                enum26 = 'limit-reset';
                break;
              }
              case 6: {
                enum26 = 'edge-ban';
                break;
              }
              default: {
                throw new TypeError('invalid discriminant specified for DelaySource');
              }
            }
            variant27 = enum26;
            break;
          }
          default: {
            throw new TypeError('invalid variant discriminant for option');
          }
        }
        let variant29;
        switch (dataView(memory0).getUint8(base + 50, true)) {
          case 0: {
            variant29 = undefined;
            break;
          }
          case 1: {
            let enum28;
            switch (dataView(memory0).getUint8(base + 51, true)) {
              case 0: {
                enum28 = 'unprocessed';
                break;
              }
              case 1: {
                enum28 = 'repeatable';
                break;
              }
              case 2: {
                enum28 = 'deduplicated';
                break;
              }
              case 3: {
                enum28 = 'on-unknown';
                break;
              }
              default: {
                throw new TypeError('invalid discriminant specified for Ground');
              }
            }
            variant29 = enum28;
            break;
          }
          default: {
            throw new TypeError('invalid variant discriminant for option');
          }
        }
        let variant31;
        switch (dataView(memory0).getUint8(base + 52, true)) {
          case 0: {
            variant31 = undefined;
            break;
          }
          case 1: {
            let enum30;
            switch (dataView(memory0).getUint8(base + 53, true)) {
              case 0: {
                enum30 = 'ok';
                break;
              }
              case 1: {
                enum30 = 'rejected';
                break;
              }
              case 2: {
                enum30 = 'exhausted';
                break;
              }
              case 3: {
                enum30 = 'deferred';
                break;
              }
              case 4: {
                enum30 = 'unknown';
                break;
              }
              default: {
                throw new TypeError('invalid discriminant specified for Outcome');
              }
            }
            variant31 = enum30;
            break;
          }
          default: {
            throw new TypeError('invalid variant discriminant for option');
          }
        }
        result32.push({
          kind: enum19,
          provider: enum20,
          route: variant22,
          attempt: dataView(memory0).getInt32(base + 16, true) >>> 0,
          reason: enum23,
          status: variant24,
          delayMs: variant25,
          delaySource: variant27,
          ground: variant29,
          outcome: variant31,
        });
      }
      var len35 = dataView(memory0).getInt32(ret + 76, true);
      var base35 = dataView(memory0).getInt32(ret + 72, true);
      var result35 = [];
      for (let i = 0; i < len35; i++) {
        const base = base35 + i * 64;
        let variant34;
        switch (dataView(memory0).getUint8(base + 24, true)) {
          case 0: {
            let enum33;
            switch (dataView(memory0).getUint8(base + 32, true)) {
              case 0: {
                enum33 = 'succeeded';
                break;
              }
              case 1: {
                enum33 = 'already-applied';
                break;
              }
              case 2: {
                enum33 = 'dns';
                break;
              }
              case 3: {
                enum33 = 'connect';
                break;
              }
              case 4: {
                enum33 = 'handshake';
                break;
              }
              case 5: {
                enum33 = 'unsent';
                break;
              }
              case 6: {
                enum33 = 'certificate';
                break;
              }
              case 7: {
                enum33 = 'invalid-request';
                break;
              }
              case 8: {
                enum33 = 'reset';
                break;
              }
              case 9: {
                enum33 = 'timeout';
                break;
              }
              case 10: {
                enum33 = 'invalid-response';
                break;
              }
              case 11: {
                enum33 = 'throttled';
                break;
              }
              case 12: {
                enum33 = 'unavailable';
                break;
              }
              case 13: {
                enum33 = 'server-error';
                break;
              }
              case 14: {
                enum33 = 'not-accepted';
                break;
              }
              case 15: {
                enum33 = 'conflict';
                break;
              }
              case 16: {
                enum33 = 'stream-error';
                break;
              }
              case 17: {
                enum33 = 'not-ready';
                break;
              }
              case 18: {
                enum33 = 'banned';
                break;
              }
              case 19: {
                enum33 = 'refused';
                break;
              }
              case 20: {
                enum33 = 'unauthorized';
                break;
              }
              case 21: {
                enum33 = 'quota-spent';
                break;
              }
              case 22: {
                enum33 = 'too-large';
                break;
              }
              case 23: {
                enum33 = 'unsupported';
                break;
              }
              case 24: {
                enum33 = 'partly-done';
                break;
              }
              case 25: {
                enum33 = 'markup';
                break;
              }
              case 26: {
                enum33 = 'markup-links-dropped';
                break;
              }
              case 27: {
                enum33 = 'in-line';
                break;
              }
              case 28: {
                enum33 = 'cool-down';
                break;
              }
              case 29: {
                enum33 = 'pacing';
                break;
              }
              case 30: {
                enum33 = 'outage';
                break;
              }
              case 31: {
                enum33 = 'memory';
                break;
              }
              case 32: {
                enum33 = 'budget';
                break;
              }
              case 33: {
                enum33 = 'queue-full';
                break;
              }
              case 34: {
                enum33 = 'credential-rested';
                break;
              }
              case 35: {
                enum33 = 'deadline';
                break;
              }
              case 36: {
                enum33 = 'cancelled';
                break;
              }
              case 37: {
                enum33 = 'interrupted';
                break;
              }
              case 38: {
                enum33 = 'shutdown';
                break;
              }
              case 39: {
                enum33 = 'policy-failed';
                break;
              }
              default: {
                throw new TypeError('invalid discriminant specified for Reason');
              }
            }
            variant34= {
              tag: 'hold',
              val: enum33
            };
            break;
          }
          case 1: {
            variant34= {
              tag: 'allowance',
              val: {
                meter: clampGuest(dataView(memory0).getUint8(base + 32, true), 0, 255),
                perSecond: dataView(memory0).getFloat64(base + 40, true),
                capacity: dataView(memory0).getFloat64(base + 48, true),
                remaining: dataView(memory0).getFloat64(base + 56, true),
              }
            };
            break;
          }
          case 2: {
            variant34= {
              tag: 'pace',
              val: dataView(memory0).getFloat64(base + 32, true)
            };
            break;
          }
          default: {
            throw new TypeError('invalid variant discriminant for Fact');
          }
        }
        result35.push({
          scope: BigInt.asUintN(64, dataView(memory0).getBigInt64(base + 0, true)),
          teacher: dataView(memory0).getInt32(base + 8, true) >>> 0,
          topic: clampGuest(dataView(memory0).getUint8(base + 12, true), 0, 255),
          ttlMs: dataView(memory0).getFloat64(base + 16, true),
          fact: variant34,
        });
      }
      const retVal = {
        step: variant17,
        wake: result18,
        events: result32,
        lessons: result35,
      };
      postReturn3(ret);
      return retVal;
    }
    let policy010Begin;
    
    function begin(arg0, arg1, arg2, arg3, arg4, arg5, arg6) {
      var ptr0 = utf8Encode(arg2, realloc0, memory0);
      var len0 = utf8EncodedLen;
      var ptr1 = utf8Encode(arg3, realloc0, memory0);
      var len1 = utf8EncodedLen;
      var ptr2 = utf8Encode(arg4, realloc0, memory0);
      var len2 = utf8EncodedLen;
      var ptr3 = utf8Encode(arg5, realloc0, memory0);
      var len3 = utf8EncodedLen;
      const ret = policy010Begin(toUint32(arg0), +arg1, ptr0, len0, ptr1, len1, ptr2, len2, ptr3, len3, toUint32(arg6));
      return ret >>> 0;
    }
    let policy010Finish;
    
    function finish(arg0, arg1, arg2, arg3) {
      var ptr0 = utf8Encode(arg3, realloc0, memory0);
      var len0 = utf8EncodedLen;
      const ret = policy010Finish(toUint32(arg0), +arg1, toUint16(arg2), ptr0, len0);
      var bool1 = ret;
      return bool1 == 0 ? false : (bool1 == 1 ? true : throwInvalidBool());
    }
    let policy010Merge;
    
    function merge(arg0, arg1) {
      var vec4 = arg1;
      var len4 = vec4.length;
      var result4 = realloc0(0, 0, 8, len4 * 64);
      for (let i = 0; i < vec4.length; i++) {
        const e = vec4[i];
        const base = result4 + i * 64;var {scope: v0_0, teacher: v0_1, topic: v0_2, ttlMs: v0_3, fact: v0_4 } = e;
        dataView(memory0).setBigInt64(base + 0, toUint64(v0_0), true);
        dataView(memory0).setInt32(base + 8, toUint32(v0_1), true);
        dataView(memory0).setInt8(base + 12, toUint8(v0_2), true);
        dataView(memory0).setFloat64(base + 16, +v0_3, true);
        var variant3 = v0_4;
        switch (variant3.tag) {
          case 'hold': {
            const e = variant3.val;
            dataView(memory0).setInt8(base + 24, 0, true);
            var val1 = e;
            let enum1;
            switch (val1) {
              case 'succeeded': {
                enum1 = 0;
                break;
              }
              case 'already-applied': {
                enum1 = 1;
                break;
              }
              case 'dns': {
                enum1 = 2;
                break;
              }
              case 'connect': {
                enum1 = 3;
                break;
              }
              case 'handshake': {
                enum1 = 4;
                break;
              }
              case 'unsent': {
                enum1 = 5;
                break;
              }
              case 'certificate': {
                enum1 = 6;
                break;
              }
              case 'invalid-request': {
                enum1 = 7;
                break;
              }
              case 'reset': {
                enum1 = 8;
                break;
              }
              case 'timeout': {
                enum1 = 9;
                break;
              }
              case 'invalid-response': {
                enum1 = 10;
                break;
              }
              case 'throttled': {
                enum1 = 11;
                break;
              }
              case 'unavailable': {
                enum1 = 12;
                break;
              }
              case 'server-error': {
                enum1 = 13;
                break;
              }
              case 'not-accepted': {
                enum1 = 14;
                break;
              }
              case 'conflict': {
                enum1 = 15;
                break;
              }
              case 'stream-error': {
                enum1 = 16;
                break;
              }
              case 'not-ready': {
                enum1 = 17;
                break;
              }
              case 'banned': {
                enum1 = 18;
                break;
              }
              case 'refused': {
                enum1 = 19;
                break;
              }
              case 'unauthorized': {
                enum1 = 20;
                break;
              }
              case 'quota-spent': {
                enum1 = 21;
                break;
              }
              case 'too-large': {
                enum1 = 22;
                break;
              }
              case 'unsupported': {
                enum1 = 23;
                break;
              }
              case 'partly-done': {
                enum1 = 24;
                break;
              }
              case 'markup': {
                enum1 = 25;
                break;
              }
              case 'markup-links-dropped': {
                enum1 = 26;
                break;
              }
              case 'in-line': {
                enum1 = 27;
                break;
              }
              case 'cool-down': {
                enum1 = 28;
                break;
              }
              case 'pacing': {
                enum1 = 29;
                break;
              }
              case 'outage': {
                enum1 = 30;
                break;
              }
              case 'memory': {
                enum1 = 31;
                break;
              }
              case 'budget': {
                enum1 = 32;
                break;
              }
              case 'queue-full': {
                enum1 = 33;
                break;
              }
              case 'credential-rested': {
                enum1 = 34;
                break;
              }
              case 'deadline': {
                enum1 = 35;
                break;
              }
              case 'cancelled': {
                enum1 = 36;
                break;
              }
              case 'interrupted': {
                enum1 = 37;
                break;
              }
              case 'shutdown': {
                enum1 = 38;
                break;
              }
              case 'policy-failed': {
                enum1 = 39;
                break;
              }
              default: {
                if ((e) instanceof Error) {
                  console.error(e);
                }
                
                throw new TypeError(`"${val1}" is not one of the cases of reason`);
              }
            }
            dataView(memory0).setInt8(base + 32, enum1, true);
            break;
          }
          case 'allowance': {
            const e = variant3.val;
            dataView(memory0).setInt8(base + 24, 1, true);
            var {meter: v2_0, perSecond: v2_1, capacity: v2_2, remaining: v2_3 } = e;
            dataView(memory0).setInt8(base + 32, toUint8(v2_0), true);
            dataView(memory0).setFloat64(base + 40, +v2_1, true);
            dataView(memory0).setFloat64(base + 48, +v2_2, true);
            dataView(memory0).setFloat64(base + 56, +v2_3, true);
            break;
          }
          case 'pace': {
            const e = variant3.val;
            dataView(memory0).setInt8(base + 24, 2, true);
            dataView(memory0).setFloat64(base + 32, +e, true);
            break;
          }
          default: {
            throw new TypeError(`invalid variant tag value \`${JSON.stringify(variant3.tag)}\` (received \`${variant3}\`) specified for \`Fact\``);
          }
        }
      }
      const ret = policy010Merge(+arg0, result4, len4);
      var ptr5 = dataView(memory0).getInt32(ret + 0, true);
      var len5 = dataView(memory0).getInt32(ret + 4, true);
      var result5 = new Uint32Array(memory0.buffer.slice(ptr5, ptr5 + len5 * 4));
      const retVal = result5;
      postReturn4(ret);
      return retVal;
    }
    let policy010Close;
    
    function close() {
      const ret = policy010Close();
      var ptr0 = dataView(memory0).getInt32(ret + 0, true);
      var len0 = dataView(memory0).getInt32(ret + 4, true);
      var result0 = new Uint32Array(memory0.buffer.slice(ptr0, ptr0 + len0 * 4));
      const retVal = result0;
      postReturn4(ret);
      return retVal;
    }
    let policy010Census;
    
    function census(arg0) {
      const ret = policy010Census(+arg0);
      return {
        calls: dataView(memory0).getInt32(ret + 0, true) >>> 0,
        waiting: dataView(memory0).getInt32(ret + 4, true) >>> 0,
        scopes: dataView(memory0).getInt32(ret + 8, true) >>> 0,
      };
    }
    policy010Variables = exports0['reprise:retry/policy@0.1.0#variables'];
    policy010Defaults = exports0['reprise:retry/policy@0.1.0#defaults'];
    policy010Resolve = exports0['reprise:retry/policy@0.1.0#resolve'];
    policy010Start = exports0['reprise:retry/policy@0.1.0#start'];
    policy010Enter = exports0['reprise:retry/policy@0.1.0#enter'];
    policy010Arrive = exports0['reprise:retry/policy@0.1.0#arrive'];
    policy010Supply = exports0['reprise:retry/policy@0.1.0#supply'];
    policy010Resume = exports0['reprise:retry/policy@0.1.0#resume'];
    policy010Redirected = exports0['reprise:retry/policy@0.1.0#redirected'];
    policy010Observe = exports0['reprise:retry/policy@0.1.0#observe'];
    policy010Inspect = exports0['reprise:retry/policy@0.1.0#inspect'];
    policy010Fail = exports0['reprise:retry/policy@0.1.0#fail'];
    policy010Next = exports0['reprise:retry/policy@0.1.0#next'];
    policy010Cancel = exports0['reprise:retry/policy@0.1.0#cancel'];
    policy010Begin = exports0['reprise:retry/policy@0.1.0#begin'];
    policy010Finish = exports0['reprise:retry/policy@0.1.0#finish'];
    policy010Merge = exports0['reprise:retry/policy@0.1.0#merge'];
    policy010Close = exports0['reprise:retry/policy@0.1.0#close'];
    policy010Census = exports0['reprise:retry/policy@0.1.0#census'];
    const policy010 = {
      arrive: arrive,
      begin: begin,
      cancel: cancel,
      census: census,
      close: close,
      defaults: defaults,
      enter: enter,
      fail: fail,
      finish: finish,
      inspect: inspect,
      merge: merge,
      next: next,
      observe: observe,
      redirected: redirected,
      resolve: resolve,
      resume: resume,
      start: start,
      supply: supply,
      variables: variables,
      
    };
    
    return { policy: policy010, 'reprise:retry/policy@0.1.0': policy010,  };
  })();
  let promise, resolve, reject;
  function runNext (value) {
    try {
      let done;
      do {
        ({ value, done } = gen.next(value));
      } while (!(value instanceof Promise) && !done);
      if (done) {
        if (resolve) return resolve(value);
        else return value;
      }
      if (!promise) promise = new Promise((_resolve, _reject) => (resolve = _resolve, reject = _reject));
      value.then(nextVal => done ? resolve() : runNext(nextVal), reject);
    }
    catch (e) {
      if (reject) reject(e);
      else throw e;
    }
  }
  const maybeSyncReturn = runNext(null);
  return promise || maybeSyncReturn;
}
