// A guard of limited capacity, with no opinion: it computes for 10 ms.

import { definePluginEntry } from "hookgate";

export default definePluginEntry({
  id: "p",
  register(api) {
    api.guard("before_tool_call", () => {
      const end = performance.now() + 10;
      while (performance.now() < end);
    });
  },
});
