/** A failing test's message at the end of its line, where it can be read with no mouse. */

import * as vscode from "vscode";

const LONGEST_PART = 60;
const LONGEST = 110;

function shortened(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}

/** What went wrong, and then the values. Pytest's own working is left to the hover, since it would push those out of sight. */
function summary(message: string): string {
  const [first = "", ...rest] = message.replace(/^.*? fails[^:]*: /, "").split("\n");
  const values = rest.filter((line) => /^[\w.]+ = /.test(line));
  const others = values.length ? values : rest.slice(0, 1).map((line) => line.trim());
  const parts = [first, ...others].filter(Boolean).map((part) => shortened(part, LONGEST_PART));
  return shortened(`✗ ${parts.join(" · ")}`, LONGEST);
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
      editor.setDecorations(
        look,
        [...byLine].map(([line, message]) => ({
          range: new vscode.Range(line, 0, line, 0),
          renderOptions: { after: { contentText: summary(message) } },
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
