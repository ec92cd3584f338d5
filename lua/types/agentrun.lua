---@meta
-- What an agentrun.lua can see and return. `agentrun init` copies this file for editors.

-- Events ------------------------------------------------------------------------------------------

---@alias agentrun.Status
---| "finished"
---| "review"
---| "failed"
---| "rejected"
---| "timeout"
---| "limit"
---| "interrupted"

---@alias agentrun.ToolKind "shell"|"read"|"edit"|"search"|"fetch"|"mcp"|"other"

---@alias agentrun.Reason
---| "usage"
---| "config"
---| "executable"
---| "sandbox"
---| "setup"
---| "auth"
---| "credit"
---| "rate_limit"
---| "model"
---| "network"
---| "incomplete"
---| "crashed"
---| "check"
---| "script"
---| "protected"
---| "timeout"
---| "idle"
---| "turns"
---| "tokens"
---| "cost"
---| "memory"
---| "signal"
---| "autorun"
---| "shared"
---| "tests_changed"
---| "gave_up"
---| "delivery"

---@class agentrun.Counts
---@field input_tokens? integer without cache hits
---@field output_tokens? integer
---@field cache_read_tokens? integer
---@field cache_write_tokens? integer
---@field cost_usd? number

---@class agentrun.Usage: agentrun.Counts
---@field by_model table<string, agentrun.Counts>

--- One line of the event stream. `type` decides the other fields; a null one is nil.
---@class agentrun.Event
---@field schema integer
---@field type string
---@field time string
---@field [string] any

-- The run, as policies and hooks see it -----------------------------------------------------------

---@class agentrun.Tool
---@field id string
---@field parent? string the subagent that called it
---@field name string
---@field kind agentrun.ToolKind
---@field summary string
---@field input? any the runtime's arguments; a shell tool's has the whole `command`
---@field denied? boolean
---@field error? boolean nil while it runs, and if the runtime never said
---@field output? string
---@field duration_ms? integer

---@class agentrun.Connection
---@field host string
---@field port integer
---@field allowed boolean
---@field reason? "not_allowed"|"private_address"

---@class agentrun.Change
---@field path string from the workdir; for a policy, from where its file's paths start
---@field kind "added"|"modified"|"deleted"
---@field added_lines? integer nil for a binary file
---@field removed_lines? integer
---@field ignored? true git ignores it: no line counts, not in the patch; "dir/" is a whole folder
---@field rebuilt? true an ignored folder that a tool rebuilds, in which something changed
---@field unread? true too large for the patch, so nothing has read it

---@class agentrun.CheckResult
---@field name string
---@field kind "check"|"policy"
---@field passed boolean
---@field detail string
---@field duration_ms integer

---@alias agentrun.TestStatus "passed"|"failed"|"skipped"

--- One test's results. A result is nil where the test was not there.
---@class agentrun.Test
---@field check string the name of the check that ran it
---@field id string
---@field file? string
---@field before? agentrun.TestStatus
---@field after? agentrun.TestStatus
---@field original? agentrun.TestStatus on the agent's code, in the form that it had before the agent
---@field message? string why it failed
---@field is_doubted boolean it is a cause of `review`

---@class agentrun.TestCounts
---@field fixed integer failed before, and pass now
---@field still_passing integer
---@field added integer
---@field proving integer added ones that fail on the old code
---@field broken integer passed before, and fail now
---@field still_failing integer
---@field skipped integer
---@field lost integer

--- A changed file that judges the agent's work.
---@class agentrun.JudgingFile
---@field path string
---@field kind "added"|"modified"|"deleted"
---@field role "test"|"setting"|"script"|"build"|"dependency"
---@field diff string its hunks, at most 4 KiB and marked if cut

--- What the checks have shown: the fields of a `tests` event.
---@class agentrun.Evidence
---@field summary string in plain words
---@field evidence? "proved"|"held"
---@field counts agentrun.TestCounts
---@field tests agentrun.Test[] those that fail, or whose results are not all alike
---@field files agentrun.JudgingFile[]
---@field accepted boolean by --accept-test-changes

--- The branch that a run has made: the fields of a `delivery` event.
---@class agentrun.Delivery
---@field branch string
---@field commit string its tip
---@field base string the commit that the work started from
---@field commits integer how many lie between the two
---@field kept_commits boolean they are the agent's own
---@field signed boolean

---@class agentrun.Failure
---@field reason agentrun.Reason
---@field message string
---@field retryable? boolean the default follows from the reason
---@field resets_at? integer when a usage limit ends, in seconds since 1970
---@field fatal? boolean the runtime cannot recover, so stop it now

---@class agentrun.ExecResult
---@field exit_code? integer nil if a signal ended the command
---@field stdout string
---@field stderr string

---@class agentrun.ExecOptions
---@field strict? boolean stop at the first failure, also in a pipe, as a check does
---@field without? string[] run it on a draft that lacks the agent's changes to these paths

--- The project as the agent found it. Only policies and `verdict` can use it, and not under replay.
---@class agentrun.Before
---@field checks agentrun.CheckResult[] of those that ran on it
local Before = {}

---@param path string
---@return string? content
---@return string? message
function Before:read(path) end

--- What the command writes is thrown away.
---@param command string
---@param options? { strict?: boolean }
---@return agentrun.ExecResult
function Before:exec(command, options) end

---@class agentrun.Run
---@field runtime string
---@field prompt? string
---@field result? string the final answer, else the main agent's last text
---@field answered boolean whether the runtime gave a final answer
---@field failure? agentrun.Failure what the runtime last reported as wrong
---@field exit_code? integer the runtime's; nil if a signal ended it
---@field interactive? boolean the user worked with the agent on its own screen
---@field lingered? boolean it was done but did not exit, so we stopped it
---@field stderr string the end of what the runtime wrote there
---@field duration_ms integer
---@field usage agentrun.Usage
---@field tools agentrun.Tool[]
---@field network agentrun.Connection[]
---@field changes agentrun.Change[] to files that git does not ignore
---@field ignored_changes agentrun.Change[]
---@field checks agentrun.CheckResult[]
---@field checks_passed boolean false when none ran
---@field tests agentrun.Test[] every test of the checks; under replay, those of `evidence`
---@field evidence? agentrun.Evidence once the checks have run
---@field delivery? agentrun.Delivery for formats, once the branch is made
---@field folder string where a policy's paths start, from the repository's root
---@field before agentrun.Before
local Run = {}

--- Reads a file of the workdir through the sandbox. Raises under replay.
---@param path string
---@param options? { mark_secrets?: boolean } mask the run's secrets as `diff` does
---@return string? content
---@return string? message
function Run:read(path, options) end

--- The patch, for `git apply`; under replay, the recorded one. Raises if a change is `unread`.
---@param options? { partial?: boolean } take the patch without the unread files
---@return string
function Run:diff(options) end

--- Runs a shell command where the checks run. Raises under replay.
---@param command string
---@param options? agentrun.ExecOptions
---@return agentrun.ExecResult
function Run:exec(command, options) end

--- Has a second agent answer, read-only. A policy with `asks` can use it once in its check. It
--- raises if that agent fails.
---@param prompt string
---@return string? answer
---@return string? problem if the budget is used up
function Run:ask(prompt) end

--- Stops the agent and fails the run.
---@param message string
function Run:stop(message) end

--- What is left out is as for the run's own agent.
---@class agentrun.SecondAgent
---@field runtime? string
---@field model? string

---@class agentrun.Policy
---@field name string
---@field check fun(run: agentrun.Run): boolean, string? whether it passed, and what to say if not
---@field last? boolean run it after every check and every other policy, when `run.evidence` is known
---@field asks? agentrun.SecondAgent who answers its `run:ask`

---@class agentrun.Verdict
---@field status agentrun.Status
---@field reason? agentrun.Reason
---@field detail? string
---@field retryable? boolean
---@field resets_at? integer when a usage limit ends, in seconds since 1970

-- Adapters ----------------------------------------------------------------------------------------

--- One place where a credential may be found: a variable, or a field of a JSON file.
---@class agentrun.CredentialSource
---@field kind string tells `command` which way to hand the placeholder to the runtime
---@field variable? string
---@field deliberate? boolean nobody sets this variable by accident, so it outranks a saved login
---@field file? string "~/" is the real home
---@field folder_variable? string a variable that moves the file's folder
---@field field? string[] the keys that lead to the credential in the file
---@field value? string the credential itself, from a provider function
---@field source? string where `value` came from, for `start.credentials.source`
---@field prefix? string how the placeholder must begin
---@field subscription? agentrun.Subscription the credential in `file` is an expiring access token

---@class agentrun.SubscriptionDetails
---@field expires_ms? number
---@field due_ms? number how long before that it is refreshed, at most
---@field secrets string[] the login's other tokens, which are masked
---@field account? any handed on to `command`; must hold no secret

--- A login that the runtime's own CLI refreshes. Not in a project's file.
---@class agentrun.Subscription
---@field describe fun(document: table): agentrun.SubscriptionDetails
---@field refresh { [integer]: string, env: table?, stdin: string? } input stays open until it is done
---@field help string how to log in again
---@field api? { base_url: string, paths: string[], [string]: any } in place of the provider's
---@field disguise? fun(placeholder: string, account: any): string gives it the shape of a token
---@field keychain_service? string the item in the Keychain of macOS that comes before the file

--- A variable that may hold the whole content of a login file.
---@class agentrun.LoginImport
---@field variable string
---@field file string
---@field folder_variable? string

--- A cloud that a runtime logs in to by itself, which takes --credentials shared.
---@class agentrun.Cloud
---@field name string
---@field source? string the variable or provider that chose it
---@field refusal? string why it cannot be used at all
---@field urls string[] the model's, then those that the login needs
---@field variables string[] passed to the runtime; a final * matches any rest
---@field files? table<string, string|false> variables that name files, and defaults under the home

--- Where the model is and how to log in. The gateway makes a route of it.
---@class agentrun.Provider
---@field name string
---@field base_url string
---@field base_url_variable? string a variable that replaces it, as --base-url does
---@field paths string[] what may be requested under the base URL, as prefixes
---@field web_paths? string[] more, which send the vendor out, and so need --network full
---@field refused_paths? table<string, string> why others that the runtime knows are left out
---@field needs_shared? boolean the gateway cannot carry its protocol, so it takes --credentials shared
---@field header? string the header that carries the key, if it is not one of the usual ones
---@field credentials agentrun.CredentialSource[] empty if the provider needs none
---@field headers? table<string, string> the gateway sets these on each request; may hold secrets
---@field secret_variables? string[] more variables that must stay out of the sandbox
---@field login_help string what to do when no credential is found
---@field settings? any handed on to `command`; must hold no secret

--- What an adapter may consult to find the provider in the user's own settings.
---@class agentrun.ProviderLookup
---@field model? string
---@field env table<string, string>
---@field home string
---@field read_file fun(path: string): string?, string? nil if missing; nil and a message if unreadable
---@field read_json fun(path: string): any, string? nil if missing; nil and a message if broken

---@class agentrun.TaskProvider
---@field name string
---@field kind? string that of the credential in use
---@field key string the placeholder, which only this run's gateway accepts
---@field base_url? string a URL to use instead of the vendor's, as a rule the gateway's; nil keeps the vendor's
---@field account? any what the subscription's `describe` has said of it
---@field ca_file? string the gateway's certificate authority, when the vendor's URL is kept
---@field settings? any

---@class agentrun.Instructions
---@field path string
---@field text string
---@field from_revision? boolean it comes from --config-ref, so the workdir must not add to it
---@field is_users? boolean it comes from --context user, and so do the files that it imports

---@class agentrun.Denial
---@field rule string as the settings file has it
---@field folder string the project's or the user's, whose file that is

--- Where a runtime keeps a project's set-up and the user's.
---@class agentrun.ContextSpec
---@field instructions? string[] more files, and folders of them, in each folder of the project
---@field denials? agentrun.DenialSpec
---@field user? agentrun.UserSetup

---@class agentrun.DenialSpec
---@field files string[] settings in each folder of the project
---@field key string dotted; the list of rules, there and in the user's settings
---@field shapes string[] Lua patterns, of which a rule must match one

--- Paths start from the runtime's folder, or with ~/.
---@class agentrun.UserSetup
---@field folder string relative to the home
---@field variable string moves `folder`
---@field inside? string the runtime's folder, if it lies inside that one
---@field into? string what stands for it under `state_dir`, with a final slash
---@field instructions? string[][] of each list, the first file that exists
---@field imports? boolean an @path in them names another file
---@field skills? string[] folders of skills
---@field copies? string[] text files, and folders of them
---@field withheld? table<string, string> why a copy or a value that matches a Lua pattern stays out
---@field settings? agentrun.UserSettings[]
---@field missed? table<string, string> what to call a file or folder that is left behind

---@class agentrun.UserSettings
---@field name string a JSON or TOML file
---@field as? string the name of the private one, if it differs
---@field keys string[] all that comes along; dotted, with * for every name
---@field missed? table<string, string> what to call a key that is left behind

--- A local server has `command`, `args` and `env`. A remote one has `url` and `headers`.
---@class agentrun.McpServer
---@field name string letters, digits, _ and -
---@field command? string
---@field args? string[]
---@field env? table<string, string>
---@field inherits? string[] the sandbox's variables, for a runtime that passes on only named ones
---@field url? string the gateway's loopback address for it; streamable HTTP
---@field headers? table<string, string> a placeholder, which the gateway swaps for the real ones

---@class agentrun.Skill
---@field name string
---@field description string
---@field path string its folder, which is skills/NAME in `state_dir` and holds SKILL.md

--- US dollars for a million tokens.
---@class agentrun.Price
---@field input number
---@field output number
---@field cache_read? number as `input` by default
---@field cache_write? number as `input` by default
---@field cache_write_1h? number twice `input` by default
---@field fast_factor? number multiplies the cost of a call in fast mode; 2 by default
---@field long_prompt_tokens? number a call with more input than this is a long one
---@field long_prompt_factor? number multiplies the cost of a long call

---@class agentrun.Task
---@field prompt string on a terminal, the first one; or empty
---@field interactive? boolean the command is to open the runtime's own screen, ready to type
---@field has_project_settings? boolean the workdir holds the adapter's `project_settings`
---@field cwd string
---@field home string
---@field state_dir string a private folder for the runtime's configuration; `files` go here
---@field model? string
---@field effort? string
---@field subagents boolean
---@field images { path: string, media_type: string, base64: string }[] copies in `state_dir`
---@field context "none"|"instructions"|"project"
---@field config_ref? string the revision that `instructions` come from, if not the workdir
---@field instructions agentrun.Instructions[] the user's, then the project's from the outermost
---@field denials? agentrun.Denial[] what the project and the user forbid
---@field has_user_setup? boolean `state_dir` holds copies of the user's own files
---@field network "none"|"custom"|"full"
---@field args string[] what followed `--`
---@field session_id string a fresh UUID, or the one in `resume`
---@field keep_session boolean the session may be needed again, so the runtime is to write it down
---@field needs_session boolean an option depends on that; refuse the task if it cannot be done
---@field resume? string the session to go on with; its `session_files` are in `state_dir`
---@field system_prompt? string to add to the runtime's own
---@field skills agentrun.Skill[]
---@field output_schema? { text: string, path: string } the JSON Schema that the answer must fit
---@field mcp_servers agentrun.McpServer[]
---@field version? string what the runtime printed for --version, if the adapter `needs_version`
---@field provider? agentrun.TaskProvider
---@field conversation? agentrun.TaskConversation

---@class agentrun.TaskConversation
---@field has_user boolean more prompts may follow
---@field asks boolean a two-way runtime must ask before it uses a tool

--- The arguments, program first.
---@class agentrun.Command
---@field [integer] string
---@field env? table<string, string>
---@field files? table<string, string> contents by path under `task.state_dir`
---@field stdin? string|table the prompt by default; a table is sent as a line of JSON
---@field interactive? boolean keep standard input open for `out:send`, until `out:done()`
---@field protocol? string replaces the adapter's, and becomes `state.protocol`

---@class agentrun.ToolStart
---@field id string
---@field name string
---@field kind? agentrun.ToolKind
---@field summary? string cut to one line of 120 characters
---@field input? any
---@field parent? string

---@class agentrun.ToolEnd
---@field id string
---@field error? boolean
---@field denied? boolean the runtime's own permission system refused it
---@field output? string the last 8 KiB are kept

---@class agentrun.SubagentStart
---@field id string
---@field kind? string
---@field model? string
---@field description? string
---@field parent? string

---@class agentrun.CallUsage: agentrun.Counts
---@field model? string
---@field parent? string

--- How an adapter says what a record means. cjson.null counts as nil in every argument.
---@class agentrun.Out
local Out = {}

--- The runtime's echo of the prompt. Only a replay needs it.
---@param text string
function Out:prompt(text) end

---@param id string
function Out:session(id) end

--- The main agent begins a model call.
function Out:turn() end

---@param text string
---@param parent? string
function Out:text(text, parent) end

---@param tool agentrun.ToolStart
function Out:tool_start(tool) end

---@param tool agentrun.ToolEnd
function Out:tool_end(tool) end

---@param subagent agentrun.SubagentStart
function Out:subagent_start(subagent) end

---@param id string
---@param status "finished"|"failed"
function Out:subagent_end(id, status) end

--- What one model call used.
---@param usage agentrun.CallUsage
function Out:usage(usage) end

--- The runtime's own total so far. It replaces the sum of the calls in `end.usage`.
---@param by_model table<string, agentrun.Counts>
function Out:total_usage(by_model) end

---@param level "info"|"warning"|"error"
---@param code string
---@param message string
function Out:notice(level, code, message) end

--- The final answer. It takes back an earlier failure.
---@param text string
function Out:result(text) end

--- The runtime failed. It takes back an earlier answer.
---@param failure agentrun.Failure
function Out:fail(failure) end

--- Writes to the standard input of an `interactive` command: a table as a line of JSON.
---@param message string|table
function Out:send(message) end

--- Nothing more will come. Closes standard input; the runtime has 5 seconds to exit.
--- From an adapter with `input` it means: until the next prompt.
function Out:done() end

--- A piece of a message, which `text` then gives whole. Only a conversation shows it.
---@param text string
---@param parent? string
function Out:text_delta(text, parent) end

--- A piece of the model's reasoning. Only a conversation shows it.
---@param text string
---@param parent? string
function Out:reasoning(text, parent) end

--- The runtime waits to hear whether it may use a tool, whose start should have been reported.
---@param request { id: string, tool_id?: string, tool_name?: string, input?: any }
function Out:permission(request) end

--- The runtime waits for the user's answers.
---@param request { id: string, questions: agentrun.Question[] }
function Out:question(request) end

--- The runtime no longer waits for that permission or those answers.
---@param id string
function Out:withdraw(id) end

---@alias agentrun.QuestionOption { label: string, description?: string }

---@class agentrun.Question
---@field text string
---@field header? string
---@field options agentrun.QuestionOption[]
---@field multiple? boolean several options may be chosen

--- What a two-way adapter is to tell its runtime. Each process gets a "start" first.
---@class agentrun.InputCommand
---@field type "start"|"prompt"|"interrupt"|"permission"|"answer"
---@field task? agentrun.Task of a start
---@field text? string of a prompt
---@field images? { media_type: string, base64: string }[] of a prompt
---@field id? string as given to `out:permission` or `out:question`
---@field allowed? boolean
---@field message? string why a permission is refused
---@field answers? string[][] for each question; nil if the user gave none

---@alias agentrun.Input fun(command: any, out: agentrun.Out, state: table, builtin?: agentrun.Input)

--- A runtime's second protocol, for conversations.
---@class agentrun.TwoWay
---@field protocol string
---@field module? string has its `command`, `map`, `input` and `finish`
---@field handles? table set by agentrun, from a script's `module`
---@field asks? boolean it can ask before it uses a tool
---@field supports? agentrun.Supports where it differs from the first protocol

--- `state` is the adapter's own table. It begins as { cwd = …, model = …, resumed = … }
--- for each process, and `resumed` is true if that goes on with an earlier session.
---@alias agentrun.Map fun(record: table, out: agentrun.Out, state: table, builtin?: agentrun.Map)

--- The options that a runtime can honour. Any other of these is rejected.
---@class agentrun.Supports
---@field interactive? boolean `command` opens the runtime's own screen for `task.interactive`
---@field image? boolean
---@field effort? boolean
---@field resume? boolean also --session-dir; `map` must call `out:session`
---@field system_prompt? boolean
---@field skill? boolean
---@field output_schema? boolean
---@field mcp_config? boolean
---@field max_turns? boolean `map` calls `out:turn` for each model call of the main agent
---@field max_tokens? boolean `map` reports usage call by call; the gateway does not need it
---@field max_cost? boolean that usage has `cost_usd`
---@field permissions? boolean `map` calls `out:permission` when `task.conversation.asks`

---@class agentrun.Exit
---@field code? integer nil if a signal ended the runtime
---@field stderr string the last 4 KiB; empty in a replay

--- Returns nil and a sentence to reject a task that the runtime cannot honour.
---@alias agentrun.Commander fun(task: agentrun.Task, builtin?: agentrun.Commander): agentrun.Command?, string?

--- One run of a race.
---@class agentrun.Contestant
---@field name string as it was typed
---@field runtime string
---@field model? string
---@field id? string in the history
---@field status string
---@field reason? string
---@field detail? string
---@field evidence? string "proved", "held" or "none"
---@field changes agentrun.Change[] without the ignored ones
---@field lines integer added and removed
---@field cost_usd? number
---@field tokens integer
---@field duration_ms integer
---@field result? string its answer

--- Where a runtime keeps logins and history. They are hidden whichever runtime runs.
---@class agentrun.PrivatePaths
---@field folder string relative to the home
---@field variable? string one that moves the folder
---@field names string[] the files and folders in it

--- What is known of a built-in runtime without loading its adapter.
---@class agentrun.Manifest
---@field position? integer in the lists of help and doctor; without one it comes last
---@field executable string
---@field npm_package string
---@field npm_peers? string[]
---@field tested_version string the one that the project's tests install
---@field private_paths agentrun.PrivatePaths[]

---@class agentrun.Adapter
---@field private_paths? agentrun.PrivatePaths[] not in a project's file
---@field command? agentrun.Commander
---@field map? agentrun.Map
---@field map_line? fun(line: string, out: agentrun.Out, state: table, builtin?: function): boolean? sees each line before `map`; true keeps it from `map`
---@field finish? fun(out: agentrun.Out, state: table, builtin?: function) called when the output has ended
---@field exited? fun(exit: agentrun.Exit, out: agentrun.Out, state: table, builtin?: function) called last
---@field needs_programs? table<string, string> others that `executable` needs on PATH, each with its package
---@field needs_version? boolean fill in `task.version`, at the cost of one more start
---@field input? agentrun.Input makes the adapter two-way: one process takes every prompt
---@field conversation? agentrun.TwoWay
---@field protocol? string the name of the output that `map` reads; "acp" needs no `map`
---@field aliases? string[]
---@field executable? string the program that `command` starts, to look for before launch
---@field login_import? agentrun.LoginImport not in a project's file, nor are the next two
---@field cloud? fun(lookup: agentrun.ProviderLookup): agentrun.Cloud? the one that is chosen
---@field npm_package? string NAME[@VERSION], for `agentrun install`
---@field npm_peers? string[] installed beside that version, in place of the peers that npm would pick
---@field install_help? string the command that installs it, if it has no `npm_package`
---@field min_version? string the oldest version that doctor accepts
---@field supports? agentrun.Supports
---@field session_files? string[] globs under `state_dir`: all that `resume` needs
---@field session_pattern? string a Lua pattern that captures a session's id from such a file's path
---@field project_settings? string the name of its own settings in a workdir
---@field startup_hosts? string[] its screen tries these as it opens, and does without them
---@field maps_session? boolean after its own screen, `map` gets the new lines of those files
---@field resumes_in_place? boolean a session can go on only in the workdir where it began
---@field side_call_headers? string[] a model call with none of these is a turn of the main agent
---@field subagent_tools? string[] those headers count only once the model has called one of these
---@field prices? table<string, agentrun.Price> the runtime's own, by model; not in a project's file
---@field instruction_files? string[] the first of these in each folder is loaded
---@field context? agentrun.ContextSpec not in a project's file
---@field harmless_stderr? string[] a line of standard error that holds one of these is dropped
---@field remove_env? string[] inherited variables to remove; a final * matches any rest
---@field provider? agentrun.Provider|fun(lookup: agentrun.ProviderLookup): agentrun.Provider?, string?

-- Test runners ------------------------------------------------------------------------------------

---@class agentrun.TestResult
---@field id string the same in every run of the check: no time or counter of the run
---@field name? string the id without its file, package and parameters; the id by default
---@field file? string from the project's root, or absolute
---@field status "passed"|"failed"|"skipped" an expected failure, a todo or a disabled test is skipped
---@field message? string why it failed
---@field is_file? boolean it stands for a file or package that did not load, or reported no test

--- A check that is about to start. Paths are those that its commands see.
---@class agentrun.RunnerCheck
---@field line string
---@field env table<string, string> with what earlier runners have set
---@field root string the project's
---@field cwd string
---@field folder string new and private, for `files`; all runners share it
---@field results string a new, empty folder of this runner's own

---@class agentrun.RunnerSetup
---@field env? table<string, string>
---@field files? table<string, string> contents, by path in `folder`
---@field programs? table<string, string> shell scripts that stand in for installed programs; in one, the name means the real program
---@field script? string shell commands that run first, where the check will run
---@field programs_if? string a shell condition, without which there are no stand-ins

--- A check that has ended.
---@class agentrun.RunnerSeen
---@field output string standard output and error
---@field exit_code? integer
---@field files { path: string, text: string }[] those in `results`, sorted
---@field reports { path: string, text: string }[] those that match `reports` and that the check wrote
---@field root string
---@field cwd string

---@class agentrun.Runner
---@field tests? string[] globs: tests, their data, snapshots and mocks
---@field settings? string[] globs: what only judges, such as settings, hooks, and what would shadow the runner
---@field builds? string[] globs: build files and manifests
---@field reports? string[] globs: where in the project it writes results
---@field inline? string[] globs: source files that may hold tests too
---@field restore? fun(before: string?, after: string?): string such a file with its old tests; `after` itself if they have not changed
---@field is_fallback? boolean it is asked only if no other runner was seen
---@field prepare? fun(check: agentrun.RunnerCheck): agentrun.RunnerSetup?
---@field read? fun(seen: agentrun.RunnerSeen): agentrun.TestResult[]?, boolean?, string[]? nothing if it did not run; then whether its report was cut short, and the files that set its tests up
---@field canary? fun(beside: { path: string, text: string }, token: string): string?, string? the path and content of a test file with a failing test that has `token` in its name

-- Formats -----------------------------------------------------------------------------------------

--- One output that a format writes to.
---@class agentrun.View
---@field state table the format's own, empty at first
---@field terminal boolean
---@field color boolean
---@field columns integer kept current on a terminal
---@field rows integer
---@field elapsed_ms integer since the run began; kept current on a terminal
---@field diff? string the patch, from the `changes` event on, for a format with `wants_diff`
---@field patch_path? string where --patch is written

---@alias agentrun.Render fun(event: agentrun.Event, view: agentrun.View): string?

--- A format is a function from an event to text, or this table around one.
---@class agentrun.Format
---@field event agentrun.Render
---@field wants_diff? boolean
---@field tick? fun(view: agentrun.View): string? on a terminal, every 100 ms and after a resize
---@field stderr? fun(text: string, view: agentrun.View): string? takes over stderr on a terminal
---@field restore? string undoes the format's changes to a terminal, whatever ends the process
---@field guard_stderr? fun(text: string, view: agentrun.View): string rewrites what goes to stderr
---@field appendices? fun(view: agentrun.View): table<string, string> text to append to the files that these variables name

-- agentrun.lua ------------------------------------------------------------------------------------

---@class agentrun.PermissionRequest
---@field name string the tool's
---@field kind agentrun.ToolKind
---@field summary string
---@field input? any a shell tool's has the whole `command`
---@field parent? string the subagent that asks

--- Every option is also a key, with underscores.
---@class agentrun.Config
---@field runtime? string that of a run whose command line names none
---@field extends? string|string[] shared files: each a path, or URL#COMMIT[:FILE]
---@field policies? (agentrun.Policy|string)[]
---@field verdict? fun(run: agentrun.Run, proposed: agentrun.Verdict): agentrun.Verdict?
---@field on_event? fun(event: agentrun.Event, run: agentrun.Run): agentrun.Event|false|nil
---@field permission? fun(request: agentrun.PermissionRequest): "allow"|"deny"|nil, string?
---@field pick? fun(runs: agentrun.Contestant[]): agentrun.Contestant|false|nil a race's winner
---@field adapters? table<string, agentrun.Adapter>
---@field formats? table<string, agentrun.Render>
---@field runners? table<string, agentrun.Runner|false> by name; see docs/adapters.md
---@field toolchains? table<string, table|false> by name; see docs/sandbox.md
---@field prices? table<string, agentrun.Price> by model; a final * matches any rest
---@field profiles? table<string, agentrun.Config>
---@field [string] any
