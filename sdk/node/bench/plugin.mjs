// The plugin under load: it has no opinion.

import { definePluginEntry } from "hookgate";

export default definePluginEntry({
  id: process.env.HOOKGATE_PLUGIN_ID,
  register(api) {
    api.on("before_tool_call", async () => {});
  },
});
