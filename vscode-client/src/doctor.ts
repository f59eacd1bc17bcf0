/** "Assay: Check the Set-up": the interpreter, the tests, their runner, and whatever blocks them. */

import * as vscode from "vscode";

import { CURE_COMMANDS, inEditorWords } from "./cures";
import { button, type Pages } from "./pages";
import type { Finding } from "./protocol";
import type { Runs } from "./runs";
import { DOCUMENTS } from "./server/client";
import { type Html, html, messageOf, prose } from "./text";

const TITLE = "Assay: set-up";
const AT_THE_FOOT = ["assay.doctor", "assay.chooseModel"];

function row({ topic, ok, detail, cure }: Finding): Html {
  const { text, cures } = inEditorWords(cure);
  const links = cures
    .filter(({ command }) => !AT_THE_FOOT.includes(command))
    .map(({ label, command, args }) => html` ${button(label, "link", command, ...args)}`);
  return html`<tr>
    <th>${topic}</th>
    <td class="${ok ? "good" : "bad"}">${ok ? "✓" : "✗"}</td>
    <td>
      ${prose(inEditorWords(detail).text)}${cure && html`<div class="aside">${prose(text)}${links}</div>`}
    </td>
  </tr>`;
}

function places(): { name: string; uri: vscode.Uri }[] {
  const folders = vscode.workspace.workspaceFolders ?? [];
  if (folders.length) return [...folders];
  const document = vscode.workspace.textDocuments.find((open) => vscode.languages.match(DOCUMENTS, open));
  if (!document) throw new Error("There is nothing to check. Open a Python project or file first.");
  return [{ name: vscode.workspace.asRelativePath(document.uri), uri: document.uri }];
}

export async function showSetUp(runs: Runs, pages: Pages): Promise<void> {
  const wanted = places();
  const page = pages.open(TITLE, CURE_COMMANDS);
  page.fill(await page.waitFor(examine(runs, wanted)));
}

/** After a model was chosen. */
export async function refreshSetUp(runs: Runs, pages: Pages): Promise<void> {
  if (!pages.isOpen(TITLE)) return;
  const page = pages.reuse(TITLE);
  page.fill(await page.waitFor(examine(runs, places())));
}

async function examine(runs: Runs, wanted: ReturnType<typeof places>): Promise<Html> {
  const sections: Html[] = [];
  let lacksModel = false;
  for (const { name, uri } of wanted) {
    const { findings } = await runs
      .request<{ findings: Finding[] }>("Assay: checking the set-up", "assay/doctor", {
        uri: uri.toString(),
        tryModel: true,
      })
      .catch((error: unknown) => {
        if (error instanceof vscode.CancellationError) throw error;
        return { findings: [{ topic: "settings", ok: false, detail: messageOf(error), cure: "" }] };
      });
    lacksModel ||= findings.some(({ topic, ok, cure }) => topic === "model" && (!ok || cure));
    sections.push(
      html`<h2>${name}</h2>
        <table class="facts">
          ${findings.map(row)}
        </table>`,
    );
  }
  return html`${sections}
    <nav>
      ${button("Choose a Model", lacksModel ? "primary" : "secondary", "assay.chooseModel")}
      ${button("Check Again", "secondary", "assay.doctor")}
    </nav>`;
}
