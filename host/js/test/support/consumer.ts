// A user's program, which is type-checked and never run.

import { createOpenAI } from "@ai-sdk/openai";
import Anthropic from "@anthropic-ai/sdk";
import { REST } from "@discordjs/rest";
import { GoogleGenAI } from "@google/genai";
import { WebClient } from "@slack/web-api";
import axios from "axios";
import { Bot } from "grammy";
import OpenAI from "openai";
import { createFetch } from "reprise-retry";
import {
  aiSdkOptions,
  anthropicOptions,
  axiosOptions,
  discordOptions,
  genaiOptions,
  grammyOptions,
  keyByUpdate,
  openaiOptions,
  slackOptions,
  withTelegraf,
} from "reprise-retry/presets";
import { Telegraf } from "telegraf";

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
