/** Offers Assay's MCP server to the editor's own agent. VS Code has had the API since 1.101. */

import * as vscode from "vscode";

import type { Interpreter } from "./interpreter";
import type { Connection } from "./server/connection";
import { serverSettings } from "./settings";

interface Definition {
  command: string;
  args: string[];
  env: Record<string, string>;
}

interface McpApi {
  McpStdioServerDefinition: new (label: string, command: string, args: string[]) => Definition;
  lm: {
    registerMcpServerDefinitionProvider?(
      id: string,
      provider: {
        onDidChangeMcpServerDefinitions: vscode.Event<unknown>;
        provideMcpServerDefinitions(): Promise<Definition[]>;
        resolveMcpServerDefinition(server: Definition): Promise<Definition>;
      },
    ): vscode.Disposable;
  };
}

export function offerMcpServer(connection: Connection, interpreter: Interpreter): vscode.Disposable {
  const api = vscode as unknown as McpApi;
  const changes = new vscode.EventEmitter<unknown>();
  const registered = api.lm.registerMcpServerDefinitionProvider?.("assay", {
    onDidChangeMcpServerDefinitions: changes.event,
    async provideMcpServerDefinitions() {
      const folders = (vscode.workspace.isTrusted && vscode.workspace.workspaceFolders) || [];
      const servers: Definition[] = [];
      for (const folder of folders) {
        const python = await vscode.workspace.findFiles(
          new vscode.RelativePattern(folder, "**/*.py"),
          "**/node_modules/**",
          1,
        );
        const label = folders.length > 1 ? `Assay (${folder.name})` : "Assay";
        if (python.length)
          servers.push(new api.McpStdioServerDefinition(label, "assay", ["mcp", folder.uri.fsPath]));
      }
      return servers;
    },
    // Only now is the program looked for, since that may ask the user or install it.
    async resolveMcpServerDefinition(server) {
      const { program } = await connection.running();
      const { python } = await serverSettings(vscode.Uri.file(server.args[1] ?? ""), interpreter);
      return Object.assign(server, {
        command: program,
        env: typeof python === "string" ? { ASSAY_PYTHON: python } : {},
      });
    },
  });
  return vscode.Disposable.from(
    ...(registered ? [registered] : []),
    changes,
    vscode.workspace.onDidChangeWorkspaceFolders(() => changes.fire(undefined)),
    vscode.workspace.onDidGrantWorkspaceTrust(() => changes.fire(undefined)),
  );
}
