/** The language client, and what it tells the server about this editor. */

import * as vscode from "vscode";
import {
  DidChangeConfigurationNotification,
  type DynamicFeature,
  ExecuteCommandRequest,
  LanguageClient,
  MessageType,
  RevealOutputChannelOn,
  ShowMessageNotification,
  ShowMessageRequest,
  type StaticFeature,
} from "vscode-languageclient/node";

import type { Interpreter } from "../interpreter";
import { log } from "../log";
import { ask, type Level, notify } from "../notify";
import { serverSettings } from "../settings";

export const DOCUMENTS = ["file", "untitled", "vscode-notebook-cell"].map((scheme) => ({
  scheme,
  language: "python",
}));

// The extension registers the commands itself, so that they exist before the server does.
// The library's push of settings would send their defaults, which would hide `[tool.assay]`.
const REPLACED: string[] = [ExecuteCommandRequest.method, DidChangeConfigurationNotification.method];

function levelOf(type: MessageType): Level {
  return type === MessageType.Error ? "error" : type === MessageType.Warning ? "warning" : "info";
}

export class Client extends LanguageClient {
  constructor(
    readonly program: string,
    options: { cwd: string; env: NodeJS.ProcessEnv },
    interpreter: Interpreter,
  ) {
    super(
      "assay",
      "Assay",
      { command: program, args: ["serve"], options },
      {
        documentSelector: DOCUMENTS,
        outputChannel: log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
        initializationOptions: {
          settings: vscode.workspace.isTrusted ? {} : { trusted: false },
          client: { review: true, status: true, model: true, marks: true, undo: true },
        },
        middleware: {
          workspace: {
            configuration: ({ items }) =>
              Promise.all(
                items.map(({ scopeUri }) =>
                  serverSettings(scopeUri ? vscode.Uri.parse(scopeUri) : undefined, interpreter),
                ),
              ),
          },
        },
      },
    );
    this.onNotification(ShowMessageNotification.type, ({ type, message }) => notify(levelOf(type), message));
    this.onRequest(ShowMessageRequest.type, async ({ type, message, actions = [] }) => {
      const titles = actions.map((action) => action.title);
      const title = await ask(levelOf(type), message, titles);
      return title === undefined ? null : { title };
    });
  }

  override registerFeature(feature: StaticFeature | DynamicFeature<unknown>): void {
    if (!("registrationType" in feature && REPLACED.includes(feature.registrationType.method))) {
      super.registerFeature(feature);
    }
  }
}
