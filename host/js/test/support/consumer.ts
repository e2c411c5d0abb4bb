// A user's program, which is type-checked and never run.

import Anthropic from "@anthropic-ai/sdk";
import { REST } from "@discordjs/rest";
import { Bot } from "grammy";
import OpenAI from "openai";
import { createFetch } from "reprise-retry";
import {
  anthropicOptions,
  discordOptions,
  grammyOptions,
  openaiOptions,
} from "reprise-retry/presets";

globalThis.fetch = createFetch({ fetch, retry: { attempts: 2 } });
new Bot("token", { client: grammyOptions() });
new REST(discordOptions());
new OpenAI(openaiOptions());
new OpenAI({ fetch: createFetch() });
new Anthropic(anthropicOptions());

// @ts-expect-error: a misspelt key is caught.
createFetch({ retry: { atempts: 2 } });
