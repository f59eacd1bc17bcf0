/** Which `assay` to run. The log says why. */

import fs from "node:fs/promises";
import os from "node:os";
import path from "node:path";
import * as vscode from "vscode";

import type { Interpreter } from "../interpreter";
import { log } from "../log";
import { notify } from "../notify";
import { userSetting } from "../settings";
import { messageOf } from "../text";
import { PrivateEnvironment } from "./privateEnvironment";
import { executableIn, isProgram, onPath, run, scriptsOf } from "./programs";

const PROBE_MS = 60_000;

function chosen(program: string, reason: string): string {
  log.info(`Using ${program}: ${reason}.`);
  return program;
}

function fromSetting(setting: string): string {
  const named = setting.replace(/^~(?=[\\/])/, () => os.homedir());
  if (path.isAbsolute(named) && isProgram(named)) return chosen(named, "assay.path names it");
  throw new Error(
    `assay.path is ${setting}, which is not the full path of a program. Correct it or clear it.`,
  );
}

export class Locator {
  /** A folder that belongs to no project. */
  readonly storage: string;
  readonly privateEnvironment: PrivateEnvironment;
  /** The last search passed over a program on which the user has yet to answer. */
  undecided = false;
  private readonly answers = new vscode.EventEmitter<boolean>();
  readonly onAnswer = this.answers.event;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly interpreter: Interpreter,
  ) {
    this.storage = context.globalStorageUri.fsPath;
    this.privateEnvironment = new PrivateEnvironment(this.storage, context.asAbsolutePath("dist"));
  }

  async find(): Promise<string | undefined> {
    await fs.mkdir(this.storage, { recursive: true });
    this.undecided = false;
    const setting = userSetting("path");
    if (setting) return fromSetting(setting);
    log.info("assay.path is not set.");

    const inProjects = await this.inProjects();
    for (const program of inProjects) {
      if (this.allowed(program) && (await this.isAssay(program))) {
        return chosen(program, "it is in the project's environment");
      }
    }
    for (const program of onPath("assay")) {
      if (!inProjects.includes(program) && (await this.isAssay(program)))
        return chosen(program, "it is on PATH");
    }
    log.info("PATH has no assay.");

    let own = await this.privateEnvironment.find();
    if (!own && (await this.privateEnvironment.wasInstalled())) {
      log.info("The private environment is out of date.");
      await this.privateEnvironment.install();
      own = await this.privateEnvironment.find();
    }
    return own && chosen(own, "it is in the extension's private environment");
  }

  private async inProjects(): Promise<string[]> {
    if (!vscode.workspace.isTrusted) {
      log.info("The workspace is not trusted, so its environment is not searched.");
      return [];
    }
    const folders: string[] = [];
    for (const { uri } of vscode.workspace.workspaceFolders ?? []) {
      const python = await this.interpreter.of(uri);
      // On Windows, only a virtual environment keeps its Python beside its scripts.
      if (python) folders.push(path.dirname(python), scriptsOf(path.dirname(python)));
      else folders.push(...[".venv", "venv"].map((name) => scriptsOf(path.join(uri.fsPath, name))));
    }
    const found = [...new Set(folders)].map((folder) => executableIn(folder, "assay")).filter(isProgram);
    if (!found.length) log.info("The project's environment has no assay.");
    return found;
  }

  /** A workspace's files can bring an environment or name one, and the server is given the user's keys. */
  private allowed(program: string): boolean {
    const key = `allowed:${program}`;
    const allowed = this.context.workspaceState.get<boolean>(key);
    if (allowed === undefined) {
      this.undecided = true;
      const answer = (yes: boolean) => async () => {
        await this.context.workspaceState.update(key, yes);
        this.answers.fire(yes);
      };
      // Not a dialog, which a key that was meant for the editor would answer.
      notify(
        "warning",
        "Use the Assay that is installed in this project's environment? " +
          `It will run outside the sandbox, and be given your API key. It is ${program}`,
        { "Use It": answer(true), "Never for This Workspace": answer(false) },
      );
    }
    if (!allowed) log.info(`Passing over ${program}: you have not allowed it.`);
    return allowed ?? false;
  }

  /** Other programs have the same name. Asking is slow, so a good answer is kept until the file changes. */
  private async isAssay(program: string): Promise<boolean> {
    const key = `probed:${program}`;
    try {
      const { mtimeMs } = await fs.stat(program);
      if (this.context.globalState.get(key) === mtimeMs) return true;
      const version = await run(program, ["--version"], this.storage, AbortSignal.timeout(PROBE_MS));
      if (!/^assay \d+\.\d+/m.test(version)) throw new Error("it is another program of that name");
      await this.context.globalState.update(key, mtimeMs);
      return true;
    } catch (error) {
      log.info(`Passing over ${program}: ${messageOf(error)}`);
      return false;
    }
  }
}
