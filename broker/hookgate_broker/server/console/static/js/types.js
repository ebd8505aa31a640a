/**
 * What the broker sends. Most of these are the messages of proto/hookgate/v1, as JSON.
 * A time is in seconds since 1970.
 *
 * @typedef {object} Session
 * @property {string} name
 * @property {"approver" | "admin"} role
 * @property {boolean} read_only Whether the person must sign in again to make a change.
 * @property {string} version
 * @property {number} now
 *
 * @typedef {{plugin: string, rule: string, reason: string, approvers: string[]}} Ask
 * @typedef {{approver: string, choice: string, comment: string, at: number}} Answer
 *
 * @typedef {object} Approval
 * @property {string} id
 * @property {string} state
 * @property {string} digest
 * @property {string} event_id
 * @property {string} hook
 * @property {string} caller
 * @property {string} conversation
 * @property {string} tool
 * @property {string} summary
 * @property {Ask[]} asks
 * @property {Answer[]} answers
 * @property {number} opened_at
 * @property {number} expires_at
 * @property {boolean} grantable
 * @property {boolean} can_answer Whether the person who is signed in may answer it.
 * @property {string} agent
 *
 * @typedef {object} Shown An approval with its call. The payloads are JSON, or empty.
 * @property {Approval} approval
 * @property {string} payload
 * @property {string} original_payload
 * @property {Decision[]} led_up_to
 *
 * @typedef {{approvals: Approval[], total: number}} Approvals
 *
 * @typedef {object} Grant
 * @property {string} id
 * @property {string} approver
 * @property {string} caller
 * @property {string} conversation
 * @property {string} plugin
 * @property {string} rule
 * @property {number} expires_at
 *
 * @typedef {object} Step
 * @property {string} plugin
 * @property {string} handler
 * @property {string} result
 * @property {string} failure
 * @property {string} reason
 * @property {string} rule
 * @property {number} start
 * @property {number} microseconds
 * @property {boolean} rewrote
 * @property {boolean} second_look
 * @property {boolean} shadow
 *
 * @typedef {object} Decision
 * @property {number} id
 * @property {number} time
 * @property {string} event_id
 * @property {string} hook
 * @property {string} caller
 * @property {string} host
 * @property {string} conversation
 * @property {string} tool
 * @property {string} summary
 * @property {string} outcome
 * @property {string} reason
 * @property {string} plugin
 * @property {string} rule
 * @property {string} failure
 * @property {boolean} rewritten
 * @property {number} microseconds
 * @property {string} approval_id
 * @property {string} approved_by
 * @property {string} ending How its ask has ended, or empty.
 * @property {{plugin: string, text: string}[]} notes
 * @property {Step[]} trace
 *
 * @typedef {{dropped: number, error: string, keep_days: number}} History
 * @typedef {{decisions: Decision[], next: number, newest: number, history: History}} Decisions
 *
 * @typedef {object} Rule
 * @property {string} plugin
 * @property {string} rule
 * @property {number} blocks
 * @property {number} asks
 * @property {number} failures
 * @property {number} approved
 * @property {number} denied
 * @property {number} expired
 * @property {number} shadow_blocks
 * @property {number} shadow_asks
 * @property {number[]} stops_over_time
 * @property {number[]} shadow_over_time
 * @property {string} exception
 * @property {string} exception_help
 *
 * @typedef {object} Report
 * @property {number} since
 * @property {number} bucket_seconds
 * @property {number} decisions
 * @property {number} stopped
 * @property {number[]} decisions_over_time
 * @property {Rule[]} rules
 * @property {History} history
 *
 * @typedef {object} Plugin
 * @property {string} id
 * @property {string} version
 * @property {string} state
 * @property {number} replicas
 * @property {number} restarts
 * @property {number | null} exit_code
 * @property {string[]} output
 * @property {string[]} last_output
 * @property {number} calls
 * @property {number} blocks
 * @property {number} failures
 * @property {number} p50_microseconds
 * @property {number} p99_microseconds
 * @property {string[]} warnings
 * @property {string[]} edited_files
 *
 * @typedef {object} Handler
 * @property {string} plugin
 * @property {string} handler
 * @property {string} kind
 * @property {number} priority
 * @property {number} timeout
 * @property {string} on_failure
 * @property {boolean} shadow
 * @property {string[]} match
 * @property {string[]} tool_kinds
 *
 * @typedef {object} Status
 * @property {string} version
 * @property {boolean} ready
 * @property {Plugin[]} plugins
 * @property {{name: string, handlers: Handler[]}[]} hooks
 * @property {string[]} problems
 * @property {string[]} warnings
 * @property {{state: string, error: string}} store
 */

export {};
