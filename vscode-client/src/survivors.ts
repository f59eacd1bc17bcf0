/** Seeded bugs that no test noticed: on their lines, and in a page. */

import * as vscode from "vscode";

import type { Strength, Survivor } from "./protocol";
import { counted } from "./text";

export function showSurvivors(
  collection: vscode.DiagnosticCollection,
  survivors: Survivor[],
  placeOf: (uri: string) => vscode.Uri | undefined,
): void {
  collection.clear();
  collection.set(
    survivors.flatMap(({ uri, line, message }): [vscode.Uri, vscode.Diagnostic[]][] => {
      const place = placeOf(uri);
      const range = new vscode.Range(line - 1, 0, line - 1, Number.MAX_SAFE_INTEGER);
      const found = new vscode.Diagnostic(range, message, vscode.DiagnosticSeverity.Information);
      return place ? [[place, [Object.assign(found, { source: "assay (strength)" })]]] : [];
    }),
  );
}

export function strengthInWords({
  mutants,
  caught,
  pinned,
  timeouts,
  equivalent,
  untested,
  cut_short,
}: Strength): string {
  if (!mutants && !untested && !cut_short) return "Not pinned: there is no changed line to seed a bug in";
  const parts = [
    `the tests caught ${caught} of ${counted(mutants, "seeded bug")}`,
    timeouts && `${timeouts} timed out`,
    equivalent && `${equivalent} made no difference`,
    untested && `${untested} more could not be tried`,
    cut_short && "there was no time for the rest",
  ];
  return `${pinned ? "Pinned" : "Not pinned"}: ${parts.filter(Boolean).join("; ")}`;
}
