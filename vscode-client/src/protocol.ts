/** The server's additions to LSP, as docs/dev/protocol.md describes them. */

import { NotificationType, type Range, RequestType } from "vscode-languageclient";

export type Verdict = "verified" | "unproven" | "failed" | "question" | "clean";

export interface Target {
  uri: string;
  range?: Range;
  prompt?: string;
  answer?: string;
  continues?: string;
}

export interface ChangedFile {
  uri: string;
  old: string | null;
  new: string | null;
  /** For a renamed file. */
  old_uri?: string;
}

export interface Place {
  message: string;
  path: string | null;
  uri: string | null;
  line: number | null;
  cure?: { title: string; command: string; arguments: unknown[] } | null;
}

export interface CheckFinding extends Place {
  level: "reject" | "gap" | "note";
  data: { test?: string; old?: string; new?: string };
}

export interface Survivor extends Place {
  uri: string;
  line: number;
}

export interface Strength {
  mutants: number;
  caught: number;
  pinned: boolean;
  survivors: Survivor[];
  timeouts: number;
  equivalent: number;
  untested: number;
  cut_short: boolean;
}

export interface Report {
  verdict: Verdict;
  message: string;
  trace_id: string;
  action: string | null;
  target: string | null;
  proposer: string | null;
  iterations: number;
  candidates: number;
  seconds: number;
  tests: { total: number; ran: number; passed: number; failed: number; reused: number };
  fixed_tests: string[];
  failing_tests: string[];
  diagnostics_gone: string[];
  quality: number | null;
  quality_before: number | null;
  model: string | null;
  model_calls: number;
  tokens: number;
  cost: number | null;
  gaps: string[];
  notes: string[];
  choices: string[];
  inputs_agreed: number | null;
  speedup: number | null;
  strength: Strength | null;
  findings: CheckFinding[];
  diff: string | null;
  applied: boolean;
  /** The names of the files, once it is applied. */
  changed?: string[];
  /** The edit failed only on text that the user has changed since, and still waits in the server. */
  overtaken?: boolean;
  files?: ChangedFile[];
}

/** `outdated`: other code has changed since the edit's verdict. `overtaken`: its own code has. */
export type Standing = "current" | "outdated" | "overtaken";

export interface WaitingEdit {
  standing: Standing;
  report: Report;
}

export interface Checked {
  uri: string;
  report: Report | null;
  error: string;
  /** Whether the report is of the files as they are now. */
  current: boolean;
  working: "verdict" | "problems" | "strength" | null;
}

export type PastRun = Pick<Report, "trace_id" | "action" | "target" | "verdict" | "message"> & {
  at: number;
  workspace?: string;
};

export interface Marked {
  uri: string;
  version: number | null;
  marks: { line: number; state: "passed" | "failed" | "none" }[];
}

export interface Status {
  /** The model is not known yet. */
  loading?: boolean;
  state: "idle" | "checking" | "fixReady";
  model: string | null;
  detail: string;
  trace_id: string | null;
  /** Counts of tests. */
  failing?: number;
  left?: number;
}

export interface Finding {
  topic: string;
  ok: boolean;
  detail: string;
  cure: string;
}

export interface Question {
  instructions: string;
  prompt: string;
}

export const reportNotification = new NotificationType<Report>("assay/report");
export const checkedNotification = new NotificationType<Checked>("assay/checked");
export const changedNotification = new NotificationType<object>("assay/changed");
export const marksNotification = new NotificationType<Marked>("assay/marks");
export const statusNotification = new NotificationType<Status>("assay/status");
export const askModelRequest = new RequestType<Question, { text: string }, void>("assay/askModel");
