// Erstwhile's hooks for OpenCode. `erstwhile setup` wrote this file, and `erstwhile setup --remove` takes it back.
import { spawn, spawnSync } from "node:child_process"

const INSTALLED = {}

export const Erstwhile = async ({ directory }) => {
  const parents = new Map() // of sub-agents' sessions
  const briefs = new Map() // OpenCode builds the system prompt anew for each request
  const busy = new Set()

  const command = (hook) => [INSTALLED.program, [...INSTALLED.args, hook, "--client", "opencode"]]
  const options = { env: { ...process.env, ...INSTALLED.env }, timeout: 30_000, windowsHide: true }

  function input(session, fields) {
    const parent = parents.get(session)
    const who = parent ? { session_id: parent, agent_id: session } : { session_id: session }
    return JSON.stringify({ ...who, cwd: directory, ...fields })
  }

  // Resolves to the context that a hook adds, which is empty whatever goes wrong.
  async function ask(hook, session, fields) {
    try {
      const child = spawn(...command(hook), { ...options, stdio: ["pipe", "pipe", "ignore"] })
      child.on("error", () => {})
      child.stdin.on("error", () => {})
      child.stdin.end(input(session, fields))
      let printed = ""
      for await (const chunk of child.stdout.setEncoding("utf8")) printed += chunk
      return JSON.parse(printed).context ?? ""
    } catch {
      return ""
    }
  }

  function brief(session, fields) {
    if (!briefs.has(session)) {
      briefs.set(session, ask(parents.has(session) ? "subagent-start" : "session-start", session, fields))
    }
    return briefs.get(session)
  }

  // `opencode run` exits as soon as its session is idle, so this doesn't yield.
  function capture(session) {
    try {
      spawnSync(...command("stop"), { ...options, input: input(session), stdio: ["pipe", "ignore", "ignore"] })
    } catch {
      // The next capture keeps this turn too.
    }
  }

  return {
    event: async ({ event: { type, properties } }) => {
      const session = properties?.sessionID
      if ((type === "session.created" || type === "session.updated") && properties.info?.parentID) {
        parents.set(properties.info.id, properties.info.parentID)
      } else if (type === "session.compacted") {
        briefs.delete(session)
        brief(session, { source: "compact" })
      } else if (type === "session.status" && !parents.has(session)) {
        if (properties.status?.type !== "idle") busy.add(session)
        else if (busy.delete(session)) capture(session)
      }
    },

    "chat.message": async ({ sessionID }, { message, parts }) => {
      await brief(sessionID, { source: "startup", agent_type: message?.agent })
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      if (parents.has(sessionID) || !typed.length) return
      const text = await ask("prompt", sessionID, { prompt: typed.map((part) => part.text).join("\n") })
      // Parts are ordered by their ids.
      const id = `${parts.at(-1).id}e`
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true })
    },

    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const text = await briefs.get(sessionID)
      if (text) system.push(text)
    },

    "experimental.session.compacting": async ({ sessionID }) => {
      await ask("pre-compact", sessionID)
    },

    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (typeof result?.output !== "string") return
      const call = { tool_name: tool, tool_input: args }
      const status = result.metadata?.exit
      let text = ""
      if (INSTALLED.file.includes(tool)) {
        text = await ask("file", sessionID, call)
      } else if (INSTALLED.failure.includes(tool) && status) {
        text = await ask("failure", sessionID, { ...call, tool_response: { output: result.output, exit_code: status } })
      }
      if (text) result.output += `\n\n${text}`
    },
  }
}
