// A user's program, which is type-checked and never run.

import { createOpenAI } from "@ai-sdk/openai";
import { GoogleGenAI } from "@google/genai";
import { WebClient } from "@slack/web-api";
import axios from "axios";
import { Telegraf } from "telegraf";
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
  aiSdkOptions,
  axiosOptions,
  genaiOptions,
  keyByUpdate,
  slackOptions,
  withTelegraf,
} from "reprise-retry/presets";

globalThis.fetch = createFetch({ fetch, retry: { attempts: 2 } });
new Bot("token", { client: grammyOptions() }).use(keyByUpdate());
withTelegraf(new Telegraf("token")).start((context) => context.reply("Hello"));
new WebClient("token", slackOptions());
axios.create(axiosOptions());
createOpenAI(aiSdkOptions());
new GoogleGenAI({ httpOptions: genaiOptions() });
new REST(discordOptions());
new OpenAI(openaiOptions());
new OpenAI({ fetch: createFetch() });
new Anthropic(anthropicOptions());

// @ts-expect-error: a misspelt key is caught.
createFetch({ retry: { atempts: 2 } });
