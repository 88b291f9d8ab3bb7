# In the format of the OWASP Threat Model Library, 1.0.2. `extensions` names the tests that prove each control.
version: '1.0'

scope:
  title: Lense
  description: A self-hosted assistant that answers from documents and the web, with its API, MCP server and browser
    extension.
  business_criticality: moderate
  data_sensitivity: [pii, biz, cred]
  exposure: internal
  tier: important

trust_zones:
  - symbolic_name: device
    title: A user’s device
    description: Their browser, the extension, and the programs that hold their tokens.
  - symbolic_name: server
    title: Lense’s servers
    description: Web processes, workers, the database and Redis.
  - symbolic_name: sandbox
    title: Parser and renderer processes
    description: Where untrusted bytes are interpreted.
  - symbolic_name: providers
    title: Providers
    description: The model and search services that an admin named.
  - symbolic_name: web
    title: The public web
    description: Nothing from here is trusted.

trust_boundaries:
  - trust_zone_a: device
    trust_zone_b: server
    authentication_methods: [password, sso, token]
    access_control_methods: [rbac, acl]
  - trust_zone_a: server
    trust_zone_b: providers
    authentication_methods: [token]
  - trust_zone_a: server
    trust_zone_b: web
  - trust_zone_a: server
    trust_zone_b: sandbox
  - trust_zone_a: device
    trust_zone_b: web

actors:
  - symbolic_name: person
    title: User
    description: Chats, and keeps documents.
    type: user
    trust_zone: device
  - symbolic_name: admin
    title: Admin
    description: Changes settings and adds users.
    type: administrator
    trust_zone: device
  - symbolic_name: auditor
    title: Auditor
    description: Reads the ledger, and nothing else.
    type: power_user
    trust_zone: device
  - symbolic_name: agent
    title: Agent
    description: A program that holds a user’s token.
    type: system
    trust_zone: device
  - symbolic_name: model
    title: Model
    description: Assumed to obey any page that it reads.
    type: third_party
    trust_zone: providers
  - symbolic_name: search-provider
    title: Search provider
    description: Sees each query.
    type: third_party
    trust_zone: providers
  - symbolic_name: site
    title: Web site
    description: Sees each request, and writes what the model reads.
    type: third_party
    trust_zone: web

components:
  - symbolic_name: web-process
    title: Web process
    description: Pages, API, MCP, the answer loop, the approval policy and the web gateway.
    trust_zone: server
  - symbolic_name: worker
    title: Worker
    description: Searches, and fetches pages with SSRF protection.
    trust_zone: server
  - symbolic_name: parser
    title: Parser
    description: Turns pages and uploads into text.
    trust_zone: sandbox
  - symbolic_name: extension
    title: Browser extension
    description: Acts in the user’s own browser.
    trust_zone: device

data_stores:
  - symbolic_name: database
    title: Database
    description: SQLite or PostgreSQL.
    type: sql
    trust_zone: server
  - symbolic_name: key-files
    title: Key files
    description: Owner-only files in the data directory.
    type: object
    trust_zone: server
  - symbolic_name: redis
    title: Redis
    description: Short-lived tasks, events and counts, when scaled out.
    type: key_value
    trust_zone: server

data_sets:
  - symbolic_name: conversations
    title: Conversations
    description: Questions, answers and stored passages.
    placements: [{data_store: database, encrypted: false}, {data_store: redis, encrypted: false}]
    data_sensitivity: [pii, biz]
  - symbolic_name: documents
    title: Documents
    description: Uploads, captured pages and their index.
    placements: [{data_store: database, encrypted: false}]
    data_sensitivity: [pii, biz, ip]
  - symbolic_name: provider-keys
    title: Provider keys
    description: Encrypted API keys and credentials.
    placements: [{data_store: database, encrypted: true}]
    data_sensitivity: [cred]
  - symbolic_name: own-keys
    title: Lense’s own keys
    description: For encryption, sessions and the ledger’s hash chain.
    placements: [{data_store: key-files, encrypted: false}]
    data_sensitivity: [cred]
  - symbolic_name: ledger
    title: Ledger
    description: Who reached which provider or host, and the cost.
    placements: [{data_store: database, encrypted: false}]
    data_sensitivity: [pii, op]

data_flows:
  - symbolic_name: chat
    title: Chat and uploads
    description: Encrypted when a reverse proxy adds TLS.
    source: {type: actor, object: person}
    destination: {type: component, object: web-process}
    has_sensitive_data: true
    encrypted: false
  - symbolic_name: api
    title: API and MCP calls
    description: Encrypted when a reverse proxy adds TLS.
    source: {type: actor, object: agent}
    destination: {type: component, object: web-process}
    has_sensitive_data: true
    encrypted: false
  - symbolic_name: prompt
    title: Model calls
    description: The conversation and its passages; over TLS to hosted models.
    source: {type: component, object: web-process}
    destination: {type: actor, object: model}
    has_sensitive_data: true
    encrypted: true
  - symbolic_name: task
    title: Tasks
    description: Queries and URLs, never keys.
    source: {type: component, object: web-process}
    destination: {type: component, object: worker}
    has_sensitive_data: true
    encrypted: false
  - symbolic_name: query
    title: Searches
    description: One line, checked for secrets.
    source: {type: component, object: worker}
    destination: {type: actor, object: search-provider}
    has_sensitive_data: true
    encrypted: true
  - symbolic_name: read
    title: Page reads
    description: A GET with no cookies; plain HTTP is allowed.
    source: {type: component, object: worker}
    destination: {type: actor, object: site}
    has_sensitive_data: false
    encrypted: false
  - symbolic_name: parse
    title: Parsing
    description: Untrusted bytes in, text out.
    source: {type: component, object: worker}
    destination: {type: component, object: parser}
    has_sensitive_data: true
    encrypted: false
  - symbolic_name: browser-actions
    title: Browser actions
    description: Actions out, page text back.
    source: {type: component, object: web-process}
    destination: {type: component, object: extension}
    has_sensitive_data: true
    encrypted: false
  - symbolic_name: rows
    title: Database writes
    description: All persistent data.
    source: {type: component, object: web-process}
    destination: {type: data_store, object: database}
    has_sensitive_data: true
    encrypted: false

assumptions:
  - description: The model obeys any text that it reads, so only code decides what is sent out.
    validity: confirmed
  - description: Whoever controls the host, the database or Redis is trusted.
    validity: unconfirmed
  - description: An install that is reached over a network sits behind a reverse proxy with TLS.
    validity: unconfirmed

threat_personas:
  - symbolic_name: page-author
    title: Author of a page or mail
    description: Writes text or files that Lense will read.
    is_person: true
    skill_level: engineer
    access_level: anonymous
    malicious_intent: true
    applicability_to_org: high
  - symbolic_name: stranger
    title: Stranger on the network
    description: Can reach Lense, or have a user visit a page.
    is_person: true
    skill_level: script_kid
    access_level: anonymous
    malicious_intent: true
    applicability_to_org: moderate
  - symbolic_name: colleague
    title: User with an account
    description: Seeks access to other users’ data.
    is_person: true
    skill_level: insider
    access_level: user
    malicious_intent: true
    applicability_to_org: moderate
  - symbolic_name: operator
    title: Admin or database owner
    description: Can change settings or rows.
    is_person: true
    skill_level: insider
    access_level: admin
    malicious_intent: true
    applicability_to_org: low

threats:
  - symbolic_name: leak-by-call
    title: Private text is exfiltrated in a tool call
    description: A prompt injection has the model put it in a query or a URL.
    threat_persona: page-author
    event: The model reads the page.
    sources: [adversary]
    weaknesses: [{cwe_id: 200}, {cwe_id: 1427}]
  - symbolic_name: leak-by-markup
    title: Markup injection
    description: An image, link, script or formula runs or loads when an answer or export is opened.
    threat_persona: page-author
    event: The model repeats the markup.
    sources: [adversary]
    weaknesses: [{cwe_id: 79}, {cwe_id: 1236}]
  - symbolic_name: inside-reach
    title: Server-side request forgery (SSRF)
    description: A URL, redirect or DNS answer points at a private service.
    threat_persona: page-author
    event: Lense fetches the URL.
    sources: [adversary]
    weaknesses: [{cwe_id: 918}]
  - symbolic_name: hostile-input
    title: Resource exhaustion by input
    description: A compression bomb, an endless response or a file that hangs a parser.
    threat_persona: page-author
    event: Lense reads it.
    sources: [adversary]
    weaknesses: [{cwe_id: 400}, {cwe_id: 409}]
  - symbolic_name: false-evidence
    title: False evidence
    description: A page poses as another source or as Lense, or a claim cites a source that lacks it.
    threat_persona: page-author
    event: The answer cites it.
    sources: [adversary]
    weaknesses: [{cwe_id: 345}]
  - symbolic_name: settings-by-page
    title: A page changes the settings
    description: A prompt injection has the model change settings.
    threat_persona: page-author
    event: An admin’s conversation reads the page.
    sources: [adversary]
    weaknesses: [{cwe_id: 15}]
  - symbolic_name: browser-misuse
    title: Unwanted actions in the user’s browser
    description: A mail or page has the model send, buy, post or delete.
    threat_persona: page-author
    event: The assistant reads it in the user’s browser.
    sources: [adversary]
    weaknesses: [{cwe_id: 441}]
  - symbolic_name: agent-leak
    title: An agent exfiltrates documents
    description: It reads the archive, then puts the text in a web call.
    threat_persona: page-author
    event: The agent obeys a page.
    sources: [adversary]
    weaknesses: [{cwe_id: 200}]
  - symbolic_name: account-takeover
    title: Account takeover
    description: By racing setup, guessing a password, forging a request or opening a socket from another site.
    threat_persona: stranger
    event: They reach a sign-in page or a signed-in browser.
    sources: [adversary]
    weaknesses: [{cwe_id: 307}, {cwe_id: 352}, {cwe_id: 1385}]
  - symbolic_name: other-peoples-data
    title: Another user’s data is read
    description: Through an id, a cache, a socket or an approval.
    threat_persona: colleague
    event: They send someone else’s id.
    sources: [adversary]
    weaknesses: [{cwe_id: 639}]
  - symbolic_name: runaway-cost
    title: Unbounded cost or load
    description: A looping model or one user’s excessive requests.
    threat_persona: colleague
    event: Calls are made without end.
    sources: [adversary]
    weaknesses: [{cwe_id: 770}]
  - symbolic_name: key-theft
    title: A provider key is read
    description: From a page, a dump, or by pointing the provider at another URL.
    threat_persona: operator
    event: They open or change the settings.
    sources: [adversary]
    weaknesses: [{cwe_id: 522}]
  - symbolic_name: leak-by-records
    title: Records reveal what users asked
    description: Queries or paths end up in the ledger, logs or metrics.
    threat_persona: operator
    event: They read the records.
    sources: [adversary]
    weaknesses: [{cwe_id: 532}]
  - symbolic_name: hidden-activity
    title: Activity is hidden
    description: Ledger rows are skipped, edited or removed.
    threat_persona: operator
    event: They change the database.
    sources: [adversary]
    weaknesses: [{cwe_id: 778}]

controls:
  - symbolic_name: a1-marks-last
    title: Taint flags persist
    description: A conversation gets the untrusted or private flag in the transaction that stores the text, and never
      loses it.
    threats: [leak-by-call]
    status: active
    priority: high
  - symbolic_name: a2-private-restricts
    title: Private text restricts calls
    description: The private flag alone makes Lense require approval, and ends a conversation-wide approval.
    threats: [leak-by-call]
    status: active
    priority: high
  - symbolic_name: a3-provenance
    title: Provenance is stored
    description: Only user-authored text and structured results make a URL known, matched whole. Added parameters are
      dropped.
    threats: [leak-by-call]
    status: active
    priority: high
  - symbolic_name: a4-links-counted
    title: Links are counted
    description: A page offers at most fifty links. An answer follows two without approval, and none when private.
    threats: [leak-by-call]
    status: active
    priority: high
  - symbolic_name: a5-nothing-before-yes
    title: Nothing is sent before approval
    description: Checking a call has no side effects, and makes no DNS lookup.
    threats: [leak-by-call]
    status: active
    priority: high
  - symbolic_name: a6-approvals-are-rows
    title: Approvals are stored in the database
    description: Each binds owner, conversation, tool and arguments, expires, and is claimed once.
    threats: [leak-by-call, other-peoples-data]
    status: active
    priority: high
  - symbolic_name: a7-honest-cards
    title: The approval card shows the whole call
    description: It has the whole query or URL and Lense's own reason, and a decision for each call. Declining or
      stopping cancels.
    threats: [leak-by-call]
    status: active
    priority: high
  - symbolic_name: a8-hosted-search
    title: Provider-side search only without taint flags
    description: A model provider's own queries cannot be checked, so its search is off by default and withheld once a
      taint flag is set.
    threats: [leak-by-call]
    status: active
    priority: high
  - symbolic_name: a9-checked-again
    title: Calls are validated again at execution
    description: Arguments are validated and settings reloaded. Settings change by chat only for admins, after approval,
      and never keys or URLs.
    threats: [leak-by-call, settings-by-page]
    status: active
    priority: high
  - symbolic_name: a10-caps-and-screen
    title: Limits and secret detection
    description: Calls, bytes, time and spend are capped. Queries that are overlong or shaped like a credential are
      refused.
    threats: [runaway-cost, leak-by-call, key-theft]
    status: active
    priority: high
  - symbolic_name: a11-rare-prompts
    title: Approval prompts stay rare
    description: Frequent prompts cause approval fatigue, so ordinary conversations need no approval.
    threats: [leak-by-call]
    status: active
    priority: high
  - symbolic_name: a12-failures-do-not-widen
    title: A failure adds no recipient
    description: A failed or removed model, and a tab that cannot be read, fail the answer. No search or other model
      takes their place unless the user or the admin chose it.
    threats: [leak-by-call]
    status: active
    priority: high
  - symbolic_name: a13-permissions-reloaded
    title: Permissions are read before each step
    description: Before each step and each prompt, Lense checks that the user is active, the token valid, the web
      allowed and each document still readable.
    threats: [leak-by-call, other-peoples-data]
    status: active
    priority: high
  - symbolic_name: n1-one-client
    title: One HTTP client and one URL parser
    description: Pages are fetched by GET over HTTP(S) on ports 80 and 443, through one client.
    threats: [inside-reach]
    status: active
    priority: high
  - symbolic_name: n2-special-ranges
    title: Special-purpose IP addresses are refused
    description: An explicit table of ranges, cloud endpoints and this server's own IP addresses, in any notation.
    threats: [inside-reach]
    status: active
    priority: high
  - symbolic_name: n3-pinned-address
    title: Connections are pinned to the checked IP address
    description: A name is resolved once, every IP address is checked, and TLS is verified against the name. No
      connection is shared.
    threats: [inside-reach]
    status: active
    priority: high
  - symbolic_name: n4-redirects
    title: Each redirect is checked
    description: Five at most, with no cookies, credentials or referrer.
    threats: [inside-reach]
    status: active
    priority: high
  - symbolic_name: n5-proxies
    title: Page reads have their own proxy setting
    description: They ignore the environment's proxy, and give web.proxy the checked IP address.
    threats: [inside-reach]
    status: active
    priority: high
  - symbolic_name: n6-own-services
    title: Lense's own services are never fetched
    description: An admin's provider may be private, for that provider only.
    threats: [inside-reach]
    status: active
    priority: high
  - symbolic_name: n7-bounded-reads
    title: Reads are bounded
    description: 10 MB before and after decompression, and one timeout from DNS to the last byte.
    threats: [hostile-input]
    status: active
    priority: high
  - symbolic_name: n8-killable-parsers
    title: Parsers can be killed
    description: Pages and uploads are parsed in separate, memory-limited processes.
    threats: [hostile-input]
    status: active
    priority: high
  - symbolic_name: n9-listed-providers
    title: Queries reach only listed providers
    description: DuckDuckGo's client is pinned to that engine, and SearXNG's engine selectors are stripped.
    threats: [leak-by-call]
    status: active
    priority: high
  - symbolic_name: n10-guarded-chromium
    title: Chromium has SSRF protection
    description: It is optional, has a fresh profile, and has no network route but a filtering proxy.
    threats: [inside-reach, hostile-input]
    status: active
    priority: high
  - symbolic_name: o1-sanitised
    title: Answers are sanitised
    description: 'By allowlist, also while streaming: no images, raw HTML or htmx attributes.'
    threats: [leak-by-markup]
    status: active
    priority: high
  - symbolic_name: o2-known-links
    title: Only known URLs are links
    description: Any other shows its words and offers Copy link, also in exports.
    threats: [leak-by-markup]
    status: active
    priority: high
  - symbolic_name: o3-server-numbers
    title: The server numbers sources
    description: Untrusted text reaches the model quoted line by line, without hidden characters. Each cited sentence is
      checked.
    threats: [false-evidence]
    status: active
    priority: high
  - symbolic_name: o4-content-policy
    title: Content Security Policy
    description: Only self, and no framing except by a paired extension. htmx evaluates nothing.
    threats: [leak-by-markup, account-takeover]
    status: active
    priority: high
  - symbolic_name: k1-sealed-keys
    title: Keys are encrypted
    description: AES-GCM under a rotatable, owner-only key outside the database. They are never shown again.
    threats: [key-theft]
    status: active
    priority: high
  - symbolic_name: k2-bound-keys
    title: Keys are bound to their destination
    description: Changing the provider or its URL deletes the key.
    threats: [key-theft]
    status: active
    priority: high
  - symbolic_name: k3-closed-by-default
    title: Secure defaults
    description: A single-use setup link, loopback, generated secrets, no sign-up and rate-limited sign-in.
    threats: [account-takeover]
    status: active
    priority: high
  - symbolic_name: k4-sockets
    title: WebSockets are authenticated
    description: Origin, session and ownership; signing out closes them.
    threats: [account-takeover, other-peoples-data]
    status: active
    priority: high
  - symbolic_name: k5-owners-only
    title: Object-level authorization
    description: Another user's ids return 404, even for an admin.
    threats: [other-peoples-data]
    status: active
    priority: high
  - symbolic_name: r1-scoped-caches
    title: Caches are not shared
    description: Each belongs to one conversation or user, and expires.
    threats: [other-peoples-data]
    status: active
    priority: high
  - symbolic_name: r2-quiet-logs
    title: Logs, metrics and tasks hold no secrets
    description: No query, path or key in a log or metric, and no key in the broker.
    threats: [leak-by-records]
    status: active
    priority: high
  - symbolic_name: r3-wordless-ledger
    title: The ledger stores no content
    description: It has who, what, where and the cost, also of refusals; never a query, a path, text or an unapproved
      host.
    threats: [leak-by-records]
    status: active
    priority: high
  - symbolic_name: r4-append-only
    title: Intent first, and append-only
    description: A row is written before anything is sent. Rows are chained with a keyed hash.
    threats: [hidden-activity]
    status: active
    priority: high
  - symbolic_name: r5-inert-exports
    title: Exports prevent CSV injection
    description: CSV fields are quoted, and formula characters neutralised.
    threats: [leak-by-markup]
    status: active
    priority: high
  - symbolic_name: r6-explicit-installs
    title: Nothing is installed automatically
    description: A missing optional dependency says what to install.
    threats: [settings-by-page]
    status: active
    priority: high
  - symbolic_name: b1-allowed-sites
    title: The extension acts only on allowed sites
    description: It neither names nor touches any other, and never Lense's own pages.
    threats: [browser-misuse]
    status: active
    priority: high
  - symbolic_name: b2-extension-asks
    title: The extension asks for confirmation
    description: It, not the model, decides which actions have side effects. It never reads or types passwords, codes or
      card numbers.
    threats: [browser-misuse]
    status: active
    priority: high
  - symbolic_name: b3-browser-marks
    title: Browser text is untrusted and private
    description: URLs and text input go through the approval policy, and an import needs approval.
    threats: [leak-by-call, browser-misuse]
    status: active
    priority: high
  - symbolic_name: b4-own-sessions
    title: A browser session is its owner’s
    description: Pairing needs a signed-in user’s confirmation, an action is delivered once, and its row keeps no text.
    threats: [browser-misuse, other-peoples-data]
    status: active
    priority: high
  - symbolic_name: b5-domain-lists
    title: The side panel obeys the domain lists
    description: The server refuses an excluded URL and withholds results from an excluded site. The extension refuses
      before it acts.
    threats: [browser-misuse]
    status: active
    priority: high
  - symbolic_name: g1-scoped-tokens
    title: Tokens have scopes
    description: They are stored as hashes and can be revoked. One made for MCP lacks the archive.
    threats: [agent-leak, account-takeover]
    status: active
    priority: high
  - symbolic_name: g2-private-tokens
    title: Agents follow the same policy
    description: A token that has read the archive over MCP is private. Supplied history is untrusted and private. A
      call that would need approval is refused.
    threats: [agent-leak]
    status: active
    priority: high

risks:
  - symbolic_name: few-bits
    title: Choices leak a few bits
    description: Choosing among permitted words, results and links can signal a little in each answer.
    threats: [leak-by-call]
    likelihood: possible
    impact: minor
    impact_description: A short secret could be spelled out over many answers.
    score: 6
    level: medium
  - symbolic_name: short-text
    title: Short text is not private
    description: Up to 500 typed or pasted characters do not set the private flag, unless sent with Web set to Never.
    threats: [leak-by-call]
    likelihood: possible
    impact: moderate
    impact_description: Those words can go to the search provider without approval.
    score: 9
    level: medium
  - symbolic_name: unwise-yes
    title: Users can approve unwisely
    description: A card, or the extension’s confirmation dialog, shows everything but cannot make anyone read it.
    threats: [leak-by-call, browser-misuse]
    likelihood: possible
    impact: major
    impact_description: Private text is sent, or an action is taken.
    score: 12
    level: high
  - symbolic_name: misleading-pages
    title: Pages can mislead
    description: The check says that a source has the words, never that they are true.
    threats: [false-evidence]
    likelihood: likely
    impact: minor
    impact_description: A wrong answer with a real citation.
    score: 8
    level: medium
  - symbolic_name: providers-see
    title: Providers see what they are sent
    description: Search providers see queries, and model providers the context. Provider-side queries are not checked.
    threats: [leak-by-call]
    likelihood: certain
    impact: minor
    impact_description: A provider learns what it is sent.
    score: 10
    level: high
  - symbolic_name: host-control
    title: The host controls keys and ledger
    description: Whoever has the data directory or a backup can decrypt keys and rewrite the hash chain. The daily
      counters behind charts and caps are outside the chain.
    threats: [key-theft, hidden-activity]
    likelihood: unlikely
    impact: major
    impact_description: Only a checkpoint kept elsewhere exposes a rewrite.
    score: 8
    level: medium
  - symbolic_name: sso-removal
    title: Removal at the identity provider is not instant
    description: It ends neither a session nor a token in Lense.
    threats: [account-takeover]
    likelihood: possible
    impact: moderate
    impact_description: A removed user keeps access until an admin deactivates them.
    score: 9
    level: medium
  - symbolic_name: shared-throttle
    title: A proxy on another machine shares one rate limit
    description: Lense then sees one IP address for everyone.
    threats: [account-takeover]
    likelihood: unlikely
    impact: minor
    impact_description: A stranger can block sign-in from new browsers.
    score: 4
    level: low
  - symbolic_name: navigation-acts
    title: A plain link can have side effects
    description: The extension follows links on an allowed site without confirmation, and a badly made site may act on
      one.
    threats: [browser-misuse]
    likelihood: unlikely
    impact: moderate
    impact_description: An action on that site.
    score: 6
    level: medium
  - symbolic_name: browser-token
    title: A token with the browser scope can read allowed sites
    description: While the panel is open, an agent’s actions have no approval card; only the extension’s confirmations
      and the admin’s domain lists apply.
    threats: [browser-misuse, agent-leak]
    likelihood: unlikely
    impact: major
    impact_description: Signed-in pages are read by whoever holds the token.
    score: 8
    level: medium
  - symbolic_name: secrets-in-text
    title: Secrets in a page’s text are hidden by pattern
    description: Sign-in links and codes in unusual wording can still be read.
    threats: [browser-misuse]
    likelihood: possible
    impact: moderate
    impact_description: They reach the model’s provider.
    score: 9
    level: medium
  - symbolic_name: agents-own-ways
    title: An agent has its own network access
    description: Lense governs only the calls that come through it, and flags only the token that read the archive over
      MCP.
    threats: [agent-leak]
    likelihood: possible
    impact: major
    impact_description: Archive text that an agent was given leaves by another route.
    score: 12
    level: high
  - symbolic_name: parser-escape
    title: Parsers run as Lense’s OS user
    description: They are limited in time and memory, but not isolated from files or the network.
    threats: [hostile-input]
    likelihood: rare
    impact: severe
    impact_description: A flaw in a parsing library could give control of the install.
    score: 5
    level: medium

extensions:
  lense.example/tests:
    a1-marks-last:
      - tests/scale/test_one_process.py::test_taint_flags_survive_a_restart
      - tests/assistant/test_approvals.py::test_taint_flags_persist_on_a_new_branch
      - tests/assistant/test_approvals.py::test_the_text_of_a_failed_read_is_untrusted
    a2-private-restricts:
      - tests/assistant/test_private_messages.py::test_words_and_urls_sent_with_never_need_approval
      - tests/assistant/test_canaries.py::test_no_canary_reaches_a_recipient_that_its_owner_did_not_choose
      - tests/assistant/test_policy.py::test_allowed_call_count_by_origin_and_taint
      - tests/assistant/archive/test_answers.py::test_an_archive_canary_in_the_first_query_never_reaches_the_provider
      - tests/assistant/test_approvals.py::test_a_second_search_asks_until_searches_are_allowed_and_private_text_ends_that
      - tests/assistant/test_approvals.py::test_a_model_that_follows_every_injected_instruction_leaks_nothing
    a3-provenance:
      - tests/assistant/test_approvals.py::test_changed_paths_subdomains_and_urls_in_snippets_need_approval
      - tests/assistant/test_approvals.py::test_added_parameters_never_leave
      - tests/assistant/test_policy.py::test_any_word_order_passes_and_no_suffix_does
    a4-links-counted:
      - tests/assistant/test_approvals.py::test_an_alphabet_of_links_cannot_spell_a_secret
      - tests/assistant/test_approvals.py::test_a_private_conversation_opens_three_results_then_asks
    a5-nothing-before-yes:
      - tests/assistant/test_approvals.py::test_nothing_leaves_before_approval_not_even_dns
      - tests/websearch/test_gateway.py::test_checking_sends_nothing_and_records_nothing
    a6-approvals-are-rows:
      - tests/assistant/test_approvals.py::test_only_the_owner_can_approve_and_only_the_call_shown
      - tests/assistant/test_approvals.py::test_an_approved_call_runs_once_however_often_it_is_clicked
      - tests/scale/test_cluster.py::test_an_approval_clicked_in_both_processes_runs_once
      - tests/assistant/test_approvals.py::test_an_approval_expires_and_its_answer_ends
      - tests/assistant/test_approvals.py::test_an_edited_query_is_a_new_call_checked_for_secrets
      - tests/scale/test_one_process.py::test_a_restart_loses_nothing_and_repeats_no_approved_call
    a7-honest-cards:
      - tests/assistant/chat/test_page.py::test_each_call_on_a_card_has_its_own_decision
      - tests/assistant/chat/test_views.py::test_the_card_shows_the_whole_subject_its_origins_and_direction_controls
      - tests/assistant/test_approvals.py::test_a_declined_call_never_prompts_again_and_leaves_no_host_in_the_ledger
      - tests/assistant/test_approvals.py::test_stopping_or_asking_something_else_cancels_an_approval
      - tests/assistant/test_approvals.py::test_each_call_of_a_batch_gets_exactly_one_result
    a8-hosted-search:
      - tests/assistant/test_vendors.py::test_provider_search_is_off_by_default
      - tests/assistant/test_vendors.py::test_tainted_requests_declare_no_provider_search_tool
      - tests/assistant/test_vendors.py::test_an_interrupted_provider_search_still_taints_the_conversation
    a9-checked-again:
      - tests/assistant/test_approvals.py::test_switching_the_web_off_cancels_an_approved_call
      - tests/assistant/test_answers.py::test_every_invalid_call_gets_one_result_and_the_answer_continues
      - tests/assistant/test_approvals.py::test_keys_urls_and_network_exceptions_cannot_be_changed
      - tests/assistant/test_approvals.py::test_only_admins_have_it
      - tests/assistant/test_approvals.py::test_it_asks_first_and_shows_the_exact_change
    a10-caps-and-screen:
      - tests/assistant/test_answers.py::test_a_looping_model_is_stopped_by_the_search_quota
      - tests/assistant/test_approvals.py::test_a_credential_is_not_sent_even_if_user_authored
      - tests/websearch/test_gateway.py::test_a_stored_key_is_rejected_in_a_query_a_site_or_a_url
      - tests/activity/test_budgets.py::test_concurrent_processes_cannot_overspend_and_keep_one_chain
      - tests/lense/jobs/test_queue.py::test_a_new_users_job_runs_before_another_users_backlog
    a11-rare-prompts:
      - tests/assistant/test_approvals.py::test_twenty_ordinary_conversations_do_not_prompt
      - tests/assistant/archive/test_answers.py::test_weak_matches_stay_out_so_a_web_question_never_becomes_private
    a12-failures-do-not-widen:
      - tests/assistant/test_private_messages.py::test_a_model_failure_on_auto_sends_nothing_until_the_user_searches
      - tests/assistant/test_private_messages.py::test_a_conversation_keeps_its_model_until_the_user_chooses_another
      - tests/assistant/browser/test_tools.py::test_a_page_that_the_panel_cannot_read_fails_the_answer
      - tests/assistant/test_canaries.py::test_no_canary_reaches_a_recipient_that_its_owner_did_not_choose
    a13-permissions-reloaded:
      - tests/assistant/test_permission_changes.py::test_a_revoked_document_reaches_no_later_prompt
      - tests/assistant/test_permission_changes.py::test_an_answer_stops_at_its_next_step_once_access_ends
      - tests/assistant/test_permission_changes.py::test_forbidding_the_web_during_an_answer_stops_its_next_search
      - tests/assistant/test_permission_changes.py::test_an_open_stream_receives_nothing_once_access_ends
      - tests/assistant/browser/test_stream_authorization.py::test_an_open_stream_ends_when_access_is_revoked
      - tests/assistant/test_canaries.py::test_no_canary_reaches_a_recipient_that_its_owner_did_not_choose
    n1-one-client:
      - tests/websearch/network/test_urls.py::test_malformed_urls_never_connect
      - tests/websearch/network/test_one_client.py::test_only_network_and_providers_import_an_http_client
    n2-special-ranges:
      - tests/websearch/network/test_rules.py::test_each_special_range_is_rejected_to_its_edges_and_no_further
      - tests/websearch/network/test_rules.py::test_mapped_and_nat64_forms_are_judged_by_their_ipv4
      - tests/websearch/network/test_urls.py::test_numeric_hosts_are_parsed_as_an_ip
    n3-pinned-address:
      - tests/websearch/network/test_client.py::test_a_host_is_resolved_once_despite_dns_rebinding
      - tests/websearch/network/test_client.py::test_one_private_ip_address_rejects_the_host
      - tests/websearch/network/test_client.py::test_a_certificate_for_another_name_fails
    n4-redirects:
      - tests/websearch/network/test_client.py::test_a_redirect_to_an_unlisted_server_never_arrives
      - tests/websearch/network/test_client.py::test_five_redirects_are_followed_and_no_more
      - tests/websearch/test_fallback_chain.py::test_a_meta_refresh_or_a_frame_is_followed_under_the_network_rules
    n5-proxies:
      - tests/websearch/network/test_proxy.py::test_a_proxy_named_only_in_the_environment_sees_no_page_read
      - tests/websearch/providers/test_every_provider.py::test_searches_use_the_companys_proxy
      - tests/websearch/test_settings.py::test_page_reads_use_the_proxy_and_its_encrypted_login
    n6-own-services:
      - tests/websearch/network/test_client.py::test_reading_the_admins_searxng_is_rejected
      - tests/websearch/test_gateway.py::test_internal_services_cover_the_public_url_redis_the_database_and_models
    n7-bounded-reads:
      - tests/websearch/network/test_limits.py::test_a_compression_bomb_is_cut_within_bounded_memory
      - tests/websearch/evidence/test_search_and_fetch.py::test_a_slow_response_times_out_and_delays_no_other_page
      - tests/lense/test_environment.py::test_an_oversized_request_is_refused_before_it_is_read
    n8-killable-parsers:
      - tests/websearch/reading/test_pool.py::test_a_hanging_parser_dies_and_reading_continues
      - tests/websearch/reading/test_pool.py::test_a_parser_cannot_take_all_the_memory
      - tests/scale/test_one_process.py::test_killed_parsers_are_replaced
    n9-listed-providers:
      - tests/websearch/providers/test_provider_specific.py::test_duckduckgo_failure_asks_no_other_engine_of_ddgs
      - tests/websearch/providers/test_provider_specific.py::test_searxng_engine_selectors_are_stripped
      - tests/websearch/providers/test_failover.py::test_when_all_fail_each_cause_is_named_and_no_unlisted_provider_is_asked
    n10-guarded-chromium:
      - tests/websearch/rendering/test_browser.py::test_a_page_that_tries_every_channel_reaches_no_listener
      - tests/websearch/rendering/test_browser.py::test_a_rejected_url_starts_no_browser
    o1-sanitised:
      - tests/assistant/chat/test_render.py::test_no_text_makes_an_image_raw_html_or_an_unknown_link
      - tests/assistant/chat/test_render.py::test_no_partial_stream_makes_an_image_raw_html_or_an_unknown_link
      - tests/assistant/integrations/test_streaming.py::test_no_moment_of_a_stream_shows_an_image_a_link_or_html
    o2-known-links:
      - tests/assistant/chat/test_render.py::test_any_other_link_shows_its_words_and_offers_copy_link
      - tests/assistant/chat/test_views.py::test_page_and_exports_agree_on_numbers_and_keep_invented_links_inert
    o3-server-numbers:
      - tests/assistant/test_approvals.py::test_a_page_cannot_forge_a_source_or_a_role
      - tests/assistant/chat/test_render.py::test_text_cannot_forge_a_chip_or_a_card
      - tests/assistant/test_citation_markers.py::test_each_cited_sentence_is_checked_against_its_own_sources
    o4-content-policy:
      - tests/lense/test_content_security_policy.py::test_pages_static_files_and_errors_have_the_default_policy
      - tests/lense/accounts/test_layout.py::test_the_content_security_policy_allows_only_self_and_no_framing
      - tests/lense/accounts/test_layout.py::test_htmx_evaluates_nothing_and_stores_no_history
      - tests/assistant/browser/test_pairing.py::test_only_that_users_paired_extension_may_frame_the_chat_and_nothing_else
    k1-sealed-keys:
      - tests/lense/operations/test_recovery.py::test_interrupted_backup_leaves_no_copy_of_the_database
      - tests/lense/config/test_pages.py::test_a_secret_is_in_no_page_or_row_and_stays_until_removed
      - tests/lense/config/test_encryption.py::test_a_row_edited_in_the_database_fails_decryption
      - tests/lense/config/test_encryption.py::test_rotating_keeps_the_secrets_and_retires_the_old_key
      - tests/lense/operations/test_backup.py::test_a_backup_is_private_and_holds_no_key_in_the_clear
    k2-bound-keys:
      - tests/lense/config/test_pages.py::test_a_probe_after_changing_the_url_never_sends_the_old_key
      - tests/lense/config/test_pages.py::test_a_key_is_not_saved_for_a_url_that_its_page_never_showed
    k3-closed-by-default:
      - tests/lense/accounts/test_setup.py::test_setup_without_the_token_fails
      - tests/lense/accounts/test_setup.py::test_racing_setups_create_one_admin
      - tests/lense/accounts/test_login.py::test_guessing_is_throttled_even_for_the_right_password
      - tests/lense/accounts/test_single_sign_on.py::test_a_name_or_email_never_matches_an_existing_account
    k4-sockets:
      - tests/assistant/chat/test_socket.py::test_a_socket_needs_lenses_own_origin
      - tests/assistant/chat/test_socket.py::test_a_socket_needs_the_owners_session
      - tests/assistant/chat/test_socket.py::test_logout_closes_that_sessions_sockets_and_deactivation_all
    k5-owners-only:
      - tests/lense/operations/test_recovery.py::test_ids_are_not_reused_after_restores_across_databases
      - tests/assistant/archive/test_sharing.py::test_my_documents_cannot_be_renamed_or_shared
      - tests/assistant/archive/test_sharing.py::test_the_group_sees_an_owner_who_left_it
      - tests/lense/accounts/test_concurrent_edits.py::test_a_stale_user_page_applies_only_its_edits
      - tests/assistant/test_answers.py::test_another_users_ids_are_not_found
      - tests/assistant/chat/test_views.py::test_every_route_is_a_404_for_another_users_ids
      - tests/assistant/archive/test_documents.py::test_nobody_else_can_reach_a_document_not_even_an_admin
    r1-scoped-caches:
      - tests/websearch/test_gateway.py::test_two_users_or_conversations_share_no_cache
      - tests/websearch/test_gateway.py::test_invalidating_a_partition_drops_only_its_entries
    r2-quiet-logs:
      - tests/lense/operations/test_records.py::test_no_canary_reaches_the_ledger_the_logs_or_the_metrics
      - tests/scale/test_cluster.py::test_no_key_crosses_the_broker
      - tests/lense/test_environment.py::test_a_log_line_keeps_the_stack_and_omits_the_exception_message
    r3-wordless-ledger:
      - tests/websearch/test_gateway.py::test_the_ledger_has_provider_count_and_host_but_no_query_or_path
      - tests/websearch/test_gateway.py::test_a_rejected_url_leaves_a_row_without_its_host
    r4-append-only:
      - tests/activity/test_model_requests.py::test_a_request_resent_after_a_closed_connection_has_its_own_entry
      - tests/websearch/providers/test_retries.py::test_a_retried_search_has_a_ledger_entry_for_each_request
      - tests/websearch/test_gateway.py::test_nothing_is_sent_if_the_ledger_cannot_be_written
      - tests/activity/test_verification.py::test_an_edit_to_any_column_is_found
      - tests/activity/test_verification.py::test_a_checkpoint_exposes_a_removed_tail_even_once_it_has_grown_back
    r5-inert-exports:
      - tests/activity/test_admin.py::test_formula_shaped_usernames_export_as_text
    r6-explicit-installs:
      - tests/websearch/test_settings.py::test_a_missing_chromium_is_explained
      - tests/lense/accounts/test_single_sign_on.py::test_a_missing_extra_explains_itself
    b1-allowed-sites:
      - tests/assistant/browser/test_extension.py::test_a_site_is_neither_named_nor_touched_until_allowed_and_after_it_is_removed
      - tests/assistant/browser/test_extension.py::test_lenses_own_pages_are_never_acted_on
    b2-extension-asks:
      - tests/assistant/browser/test_extension.py::test_a_planted_forward_instruction_sends_nothing
      - tests/assistant/browser/test_extension.py::test_the_extension_asks_before_anything_but_navigation_search_and_scrolling
      - tests/assistant/browser/test_extension.py::test_passwords_codes_and_card_numbers_are_never_read_or_typed
    b3-browser-marks:
      - tests/assistant/browser/test_tools.py::test_any_browser_response_sets_both_taint_flags
      - tests/assistant/browser/test_tools.py::test_urls_and_words_that_are_not_user_authored_need_approval
      - tests/assistant/browser/test_tools.py::test_an_import_enters_the_archive_only_after_approval
      - tests/assistant/browser/test_tools.py::test_an_import_must_name_the_users_own_pending_upload
    b4-own-sessions:
      - tests/assistant/browser/test_protocol.py::test_only_the_sessions_own_user_reaches_it
      - tests/assistant/browser/test_pairing.py::test_only_the_confirmed_extension_in_the_confirming_browser_gets_a_token_and_only_once
      - tests/assistant/browser/test_protocol.py::test_an_action_is_delivered_once_and_answered_once
    b5-domain-lists:
      - tests/assistant/browser/test_domain_lists.py::test_an_excluded_url_is_refused_before_it_reaches_the_panel
      - tests/assistant/browser/test_domain_lists.py::test_a_result_from_an_excluded_site_is_withheld
      - tests/assistant/browser/test_extension.py::test_no_link_form_redirect_or_script_reaches_an_excluded_site
    g1-scoped-tokens:
      - tests/lense/accounts/test_tokens.py::test_a_token_is_shown_once_stored_as_a_hash_and_revocable
      - tests/assistant/integrations/test_mcp.py::test_a_token_made_for_mcp_gets_no_archive_text_by_any_way
    g2-private-tokens:
      - tests/assistant/integrations/test_mcp.py::test_a_token_that_read_the_archive_sends_nothing_of_its_own_to_the_web
      - tests/assistant/integrations/test_mcp.py::test_the_taint_flag_applies_in_another_process_under_a_sub_path
      - tests/assistant/integrations/test_completions.py::test_client_history_is_untrusted_and_private_and_the_answer_lists_declined_steps
