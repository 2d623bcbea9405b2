// What the API sends. The Rust types of the same names are in crates/client and in ../src/live.rs.

export type Phase = "Healthy" | "Progressing" | "Paused" | "Degraded";
export type AnalysisPhase = "Pending" | "Running" | "Successful" | "Inconclusive" | "Error" | "Failed";
export type Strategy = "Canary" | "RoutedCanary" | "BlueGreen";

export interface Session {
  user: string;
  cluster: string | null;
  namespace: string | null;
}

export interface Key {
  namespace: string;
  name: string;
}

export interface ObjectRef extends Key {
  kind: string;
}

export interface Summary extends Key {
  strategy: Strategy;
  phase: Phase;
  message: string;
  revision: number;
  aborted: boolean;
  waiting: boolean;
  step: { number: number; of: number; description: string } | null;
  weight: number | null;
  pods: { desired: number; current: number; updated: number; available: number };
  created: string;
}

export interface View extends Summary {
  steps: string[];
  revisions: Revision[];
  routes: RouteView[];
  deadlines: { at: string; kind: string; what: string }[];
  held: ObjectRef[];
  traceId: string | null;
  gaps: string[];
}

export interface Revision {
  number: number;
  hash: string;
  replicaSet: string;
  images: string[];
  roles: string[];
  traffic: number;
  desired: number;
  available: number;
  created: string;
  refusal: string | null;
  pods: PodView[];
  analysis: RunView[];
}

export interface PodView {
  name: string;
  state: string;
  ready: boolean;
  failing: boolean;
  restarts: number;
  created: string;
  message: string | null;
}

export interface RouteView {
  object: ObjectRef;
  name: string;
  managed: boolean;
  matches: string[];
  targets: { name: string; revision: number | null; weight: number; mirror: boolean }[];
}

export interface RunView {
  name: string;
  purpose: string;
  current: boolean;
  phase: AnalysisPhase;
  message: string;
  created: string;
  metrics: MetricView[];
}

export interface MetricView {
  name: string;
  phase: AnalysisPhase;
  dryRun: boolean;
  tally: string;
  successCondition: string;
  failureCondition: string;
  thresholds: number[];
  measurements: MeasurementView[];
}

export interface MeasurementView {
  at: string | null;
  phase: AnalysisPhase;
  value: string;
  message: string;
  numbers: number[];
}

export interface Cause {
  reason: string;
  object: ObjectRef;
  message: string;
  next: string[];
}

export interface EventView {
  name: string;
  at: string;
  warning: boolean;
  reason: string;
  message: string;
}

export type Act =
  | { act: "promote"; full: boolean; from: string }
  | { act: "abort" }
  | { act: "retry"; from: string }
  | { act: "undo"; revision: number; from: string };

export interface Offer {
  request: Act;
  effect: string;
  primary: boolean;
}

export interface Done {
  changed: boolean;
  message: string;
}

export interface Release {
  view: View;
  causes: Cause[];
  offers: Offer[];
  /** `null` if they cannot be read. */
  events: EventView[] | null;
  traceUrl: string | null;
}

export interface Rollouts {
  put: Summary[];
  deleted: Key[];
  complete: boolean;
}

export type News =
  | { type: "clock"; now: string }
  | ({ type: "rollouts" } & Rollouts)
  | { type: "release"; release: Release }
  | { type: "failure"; message: string };

// The page's own.

export type Child = Node | string | number | null | undefined | false | Child[];
export type Attributes = Record<string, string | number | boolean | null | undefined>;
export type Tone = "good" | "busy" | "warning" | "bad" | "neutral";
