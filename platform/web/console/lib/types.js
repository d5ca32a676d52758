// What the routes answer, as far as the console reads it. Only the type checker loads this file.

/**
 * @typedef {{id: string, name: string, email: string, role: 'admin' | 'staff', has_password: boolean, has_totp: boolean}} Account
 * @typedef {{kind: string, message: string}} Failure
 * @typedef {{input_tokens: number, output_tokens: number, cached_tokens?: number, cost?: number, is_estimate?: boolean}} Usage
 * @typedef {{id: string, description: string | null, tools: string[], input: {type?: string} | null, output: object | null}} Agent
 * @typedef {{id: string, agent: string, has_window: boolean, mode: string, only_addresses: string[] | null}} Channel
 * @typedef {{id: string, approver: string, tool: string, arguments: unknown}} Approval
 * @typedef {{id: number, name: string, turn_id: string | null, run_id: string | null, data: any, timestamp: string}} ThreadEvent
 * @typedef {{id: string, name: string, size?: number, transcript?: string, refusal?: string}} Attachment
 */

/**
 * @typedef {object} Thread
 * @property {string} id
 * @property {string} agent
 * @property {string} user_id
 * @property {string | null} channel
 * @property {string} status
 * @property {string | null} turn_id
 * @property {string | null} taken_by
 * @property {string | null} waiting_since
 * @property {string} created_at
 *
 * @typedef {Thread & {name: string | null, address: string | null, last_message: Message & {is_draft: boolean} | null, match?: string}} InboxThread
 */

/**
 * @typedef {object} Message
 * @property {number} id
 * @property {'user' | 'assistant'} role
 * @property {string} content
 * @property {string} created_at
 * @property {string | null} [author]
 * @property {string | null} [turn_id]
 * @property {string | null} [run_id]
 * @property {boolean} [is_json]
 * @property {Attachment[]} [files]
 * @property {{id: string, choices: string[]}} [question]
 * @property {{status: string, error: Failure | null}} [delivery]
 * @property {string} [unanswered]
 * @property {string} [original]
 */

/**
 * @typedef {object} User
 * @property {string | null} name
 * @property {string | null} language
 * @property {{kind: string, address: string}[]} addresses
 * @property {{channel: string, address: string | null, name: string | null, window_ends_at: string | null, opted_out: string[]}[]} channels
 */

/**
 * @typedef {object} Run
 * @property {string} id
 * @property {string} workflow
 * @property {string} status
 * @property {string | null} key
 * @property {string | null} thread_id
 * @property {string | null} parent_id
 * @property {unknown} input
 * @property {unknown} output
 * @property {Failure | null} error
 * @property {string | null} wake_at
 * @property {string} created_at
 * @property {string} updated_at
 *
 * @typedef {{id: string, kind: string, signal: string | null, status: string, output: unknown, error: Failure | null, until: string | null}} Operation
 */

/**
 * @typedef {object} Work
 * @property {string} id
 * @property {string} kind
 * @property {string} severity
 * @property {string} message
 * @property {string | null} user_id
 * @property {string | null} name
 * @property {string | null} address
 * @property {string | null} thread_id
 * @property {string | null} turn_id
 * @property {string | null} run_id
 * @property {string | null} approval_id
 * @property {number | null} message_id
 * @property {any} data
 * @property {string} created_at
 */

/**
 * @typedef {object} Visit what a page is opened with
 * @property {Account} account
 * @property {string} id what follows the page's name in the address
 * @property {AbortSignal} signal aborted when the page is left
 *
 * @typedef {{element: HTMLElement, go?: (id: string) => void}} Page one with `go` stays while its `id` changes
 */

export {};
