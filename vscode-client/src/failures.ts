/** A failing test's message at the end of its line, where it can be read with no mouse. */

import * as vscode from "vscode";

const LONGEST_PART = 60;
const SHORTEST_PART = 24;
const LONGEST = 110;
const VISIBLE_COLUMNS = 105;

function shortened(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}

/** What went wrong, and then the values. Pytest's own working is left to the hover, since it would push those out of sight. */
function summary(message: string, codeColumns: number): string {
  const [first = "", ...rest] = message.replace(/^.*? fails[^:]*: /, "").split("\n");
  const values = rest.filter((line) => /^[\w.]+ = /.test(line));
  const others = values.length ? values : rest.slice(0, 1).map((line) => line.trim());
  const details = others.map((part) => shortened(part, LONGEST_PART));
  const spare = values.length ? VISIBLE_COLUMNS - codeColumns - details.join(" · ").length : LONGEST_PART;
  const headline = shortened(first, Math.min(Math.max(spare, SHORTEST_PART), LONGEST_PART));
  return shortened(`✗ ${[headline, ...details].filter(Boolean).join(" · ")}`, LONGEST);
}

export function showFailuresInline(): vscode.Disposable {
  const look = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    after: { color: new vscode.ThemeColor("errorForeground"), fontStyle: "italic", margin: "0 0 0 2em" },
  });

  function draw(): void {
    for (const editor of vscode.window.visibleTextEditors) {
      const failures = vscode.languages
        .getDiagnostics(editor.document.uri)
        .filter(({ source, code }) => source?.startsWith("assay") && code === "test-failed");
      const byLine = new Map(failures.reverse().map(({ range, message }) => [range.start.line, message]));
      const columnsOf = (line: number) =>
        editor.document.validatePosition(new vscode.Position(line, LONGEST)).character;
      editor.setDecorations(
        look,
        [...byLine].map(([line, message]) => ({
          range: new vscode.Range(line, 0, line, 0),
          renderOptions: { after: { contentText: summary(message, columnsOf(line)) } },
        })),
      );
    }
  }

  return vscode.Disposable.from(
    look,
    vscode.languages.onDidChangeDiagnostics(draw),
    vscode.window.onDidChangeVisibleTextEditors(draw),
  );
}
