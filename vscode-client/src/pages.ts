/** Read-only pages beside the editor. They run no script and load nothing. */

import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import * as vscode from "vscode";

import { inEditorWords } from "./cures";
import { fromRenderer, type Html, html, messageOf } from "./text";

/** A page that is open. Filling it moves nothing, so it is opened on the user's command and filled later. */
export interface Page {
  fill(body: Html): void;
  /** If the work fails, the page says so instead of waiting for ever. */
  waitFor<Result>(work: Promise<Result>): Promise<Result>;
}

const WORKING = html`<p class="aside">Working…</p>`;

export class Pages {
  /** It is part of each page. VS Code can lose a new page that comes while the last is still loading a file. */
  private readonly style: string;
  private readonly nonce = randomUUID();
  private readonly byTitle = new Map<string, { panel: vscode.WebviewPanel; latest?: Page }>();
  private readonly closings = new vscode.EventEmitter<string>();
  /** With the page's title. */
  readonly onDidClose = this.closings.event;

  constructor(extension: vscode.Uri) {
    this.style = readFileSync(vscode.Uri.joinPath(extension, "media", "page.css").fsPath, "utf8");
  }

  /** Only straight after the user's own action. */
  open(title: string, commands: string[]): Page {
    const known = this.byTitle.get(title);
    known?.panel.reveal(undefined, true);
    if (!known) {
      const panel = this.create("assay.page", title, commands);
      panel.onDidDispose(() => {
        this.byTitle.delete(title);
        this.closings.fire(title);
      });
      this.byTitle.set(title, { panel });
    }
    return this.reuse(title);
  }

  isOpen(title: string): boolean {
    return this.byTitle.has(title);
  }

  /** Starts an open page afresh. Whatever was still to fill it no longer can. */
  reuse(title: string): Page {
    const entry = this.byTitle.get(title);
    const page: Page = {
      fill: ({ source }) => {
        if (entry?.latest === page && this.byTitle.get(title) === entry) this.fill(entry.panel, source);
      },
      waitFor: (work) =>
        work.catch((error: unknown) => {
          const cancelled = error instanceof vscode.CancellationError;
          page.fill(html`<p>${cancelled ? "Stopped." : inEditorWords(messageOf(error)).text}</p>`);
          throw error;
        }),
    };
    if (entry) entry.latest = page;
    page.fill(WORKING);
    return page;
  }

  /** VS Code's own preview would fetch any image that a model's Markdown names. */
  async showMarkdown(title: string, fetch: () => Promise<{ markdown: string }>): Promise<void> {
    const page = this.open(title, []);
    const { markdown } = await page.waitFor(fetch());
    const rendered = await vscode.commands.executeCommand<string>("markdown.api.render", markdown).then(
      fromRenderer,
      () => html`<pre>${markdown}</pre>`, // The built-in Markdown extension can be disabled.
    );
    page.fill(rendered);
  }

  /** `commands` are the only ones that its links can run. */
  create(viewType: string, title: string, commands: string[]): vscode.WebviewPanel {
    const onPage = vscode.window.tabGroups.activeTabGroup.activeTab?.input instanceof vscode.TabInputWebview;
    const viewColumn = onPage ? vscode.ViewColumn.Active : vscode.ViewColumn.Beside;
    return vscode.window.createWebviewPanel(
      viewType,
      title,
      { viewColumn, preserveFocus: true },
      { enableCommandUris: commands, localResourceRoots: [], enableFindWidget: true },
    );
  }

  fill({ webview }: vscode.WebviewPanel, body: string): void {
    const policy = `default-src 'none'; style-src 'nonce-${this.nonce}'`;
    const head = `<meta charset="utf-8" /><meta http-equiv="Content-Security-Policy" content="${policy}" />`;
    const style = `<style nonce="${this.nonce}">${this.style}</style>`;
    webview.html = `<!doctype html><html lang="en"><head>${head}${style}</head><body>${body}</body></html>`;
  }
}

export function button(
  label: string,
  look: "primary" | "secondary" | "link",
  command: string,
  ...args: string[]
) {
  const href = `command:${command}?${encodeURIComponent(JSON.stringify(args))}`;
  return html`<a class="${look}" href="${href}">${label}</a>`;
}
