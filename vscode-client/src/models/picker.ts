/** "Assay: Choose a Model". Nothing is changed until its last question is answered. */

import * as vscode from "vscode";

import { notify } from "../notify";
import type { Runs } from "../runs";
import { setUserSetting, userSetting } from "../settings";
import { plain } from "../text";
import type { EditorModel } from "./editorModel";
import { currentEndpoint, keyFor, OPENAI_URL, secretName } from "./keys";

const TITLE = "Assay: Choose a Model";

async function input(options: vscode.InputBoxOptions): Promise<string> {
  const text = await vscode.window.showInputBox({ title: TITLE, ignoreFocusOut: true, ...options });
  if (text === undefined) throw new vscode.CancellationError();
  return text.trim();
}

function modelName(kind: string, placeHolder: string): Promise<string> {
  const current = userSetting("model") ?? "";
  return input({
    prompt: "The model's name",
    placeHolder,
    value: current.startsWith(`${kind}:`) ? current.slice(kind.length + 1) : "",
    validateInput: (text) => (text.trim() ? undefined : "Give the model's name."),
  });
}

function address(): Promise<string> {
  return input({
    prompt: "The server's address",
    placeHolder: "http://127.0.0.1:8080/v1",
    value: userSetting("baseUrl"),
    validateInput: (text) =>
      /^\s*https?:\/\/\S+\s*$/.test(text)
        ? undefined
        : "Give an address that starts with http:// or https://.",
  });
}

export class ModelPicker {
  constructor(
    private readonly secrets: vscode.SecretStorage,
    private readonly editorModel: EditorModel,
    private readonly runs: Runs,
  ) {}

  /** Returns whether anything was chosen. */
  async show(): Promise<boolean> {
    const items = [
      {
        label: "$(device-desktop) On this machine",
        detail: "Free and private. Downloads a model that fits your memory: 1 to 19 GB.",
        use: () => this.useLocal(),
      },
      {
        label: "$(copilot) The editor's own",
        detail: "A model that VS Code already has, such as Copilot's. Needs no key.",
        use: () => this.useEditor(),
      },
      {
        label: "$(cloud) OpenAI",
        detail: "Sends code to OpenAI, at your expense. Needs a key.",
        use: () => this.useServer(OPENAI_URL),
      },
      {
        label: "$(server) Ollama",
        detail: "A model that your Ollama has pulled.",
        use: async () => setUserSetting("model", `ollama:${await modelName("ollama", "qwen2.5-coder:7b")}`),
      },
      {
        label: "$(plug) Another server",
        detail: "Any that speaks OpenAI's API.",
        use: async () => this.useServer(await address()),
      },
      {
        label: "$(circle-slash) No model",
        detail: "Only ruff's fixes and repair search.",
        use: () => setUserSetting("model", "none"),
      },
    ];
    const endpoint = currentEndpoint();
    if (await this.secrets.get(secretName(endpoint))) {
      const use = async () => this.secrets.delete(secretName(endpoint));
      items.push({ label: "$(trash) Forget the stored key", detail: plain(endpoint), use });
    }
    const placeHolder = "Whichever writes an edit, it is verified in the same way";
    const chosen = await vscode.window.showQuickPick(items, { title: TITLE, placeHolder });
    await chosen?.use();
    if (chosen && process.env.ASSAY_MODEL) {
      notify("warning", "ASSAY_MODEL is set, and overrides this choice. Unset it, and start VS Code again.");
    }
    return chosen !== undefined;
  }

  private async useLocal(): Promise<void> {
    const { model } = await this.runs.request<{ model: string }>("Assay: download", "assay/pullModel", {});
    await setUserSetting("model", model);
  }

  private async useEditor(): Promise<void> {
    const models = await vscode.lm.selectChatModels();
    if (!models.length) {
      throw new Error("VS Code has no model. Sign in to Copilot or another provider, and choose again.");
    }
    const items = models.map((model) => ({
      label: plain(model.name),
      description: plain(model.vendor),
      model,
    }));
    const chosen = await vscode.window.showQuickPick(items, { title: TITLE });
    if (!chosen) return;
    await this.editorModel.choose(chosen.model);
    await setUserSetting("model", "editor");
  }

  private async useServer(endpoint: string): Promise<void> {
    const hosted = endpoint === OPENAI_URL;
    const name = await modelName("openai", hosted ? "gpt-5.4-mini" : "");
    const known = await keyFor(this.secrets, endpoint);
    const key = await input({
      prompt: "The API key. VS Code keeps it in its secret storage",
      placeHolder: known
        ? "Leave empty to keep the present key"
        : hosted
          ? ""
          : "Leave empty if it needs none",
      password: true,
      validateInput: (text) => (hosted && !known && !text.trim() ? "OpenAI needs a key." : undefined),
    });
    if (key) await this.secrets.store(secretName(endpoint), key);
    await setUserSetting("baseUrl", hosted && !process.env.OPENAI_BASE_URL ? undefined : endpoint);
    await setUserSetting("model", `openai:${name}`);
  }
}
