// What Telegram says to a bot.

/** An update with a message from chat 1. */
export const update = (id, text = "hi") => ({
  update_id: id,
  message: {
    message_id: id,
    date: 1,
    text,
    chat: { id: 1, type: "private" },
    from: { id: 1, is_bot: false, first_name: "User" },
  },
});

/** A refusal for the fakes to give chat 1, once. */
export const floodWait = (seconds) => ({
  model: "1",
  times: 1,
  status: 429,
  json: { ok: false, error_code: 429, description: "Flood", parameters: { retry_after: seconds } },
});
