/** The server's cures name commands and variables of a terminal. These are the same cures in VS Code. */

export interface Cure {
  label: string;
  command: string;
  args: string[];
}

const CHOOSE: Cure = { label: "Choose a Model", command: "assay.chooseModel", args: [] };
const DOCTOR: Cure = { label: "Check the Set-up", command: "assay.doctor", args: [] };

function setting(name: string): Cure {
  return { label: "Open the Setting", command: "workbench.action.openSettings", args: [name] };
}

const WORDINGS: [RegExp, string, Cure][] = [
  [/Run `assay model pull` to download.*?use OpenAI\./g, "Choose a model.", CHOOSE],
  [/([Rr])un `assay model pull[^`]*`/g, "$1un “Choose a Model”, and pick “On this machine”", CHOOSE],
  [/(?:Set|Check) OPENAI_API_KEY[^.]*\./g, "Choose the model again, and give its key.", CHOOSE],
  [/(?<=[Ss]et )ASSAY_MODEL\b/g, "assay.model", CHOOSE],
  [/\bOPENAI_BASE_URL\b/g, "assay.baseUrl", CHOOSE],
  [/`assay doctor[^`]*`/g, "“Check the Set-up”", DOCTOR],
  [/(?<=[Ss]et )ASSAY_PYTHON\b/g, "assay.python", setting("assay.python")],
  [/(?<=aise )ASSAY_TEST_BUDGET\b/g, "assay.testBudget", setting("assay.testBudget")],
  [/(?<=aise )ASSAY_MODEL_TIMEOUT\b/g, "assay.modelTimeout", setting("assay.modelTimeout")],
];

export const CURE_COMMANDS = [...new Set(WORDINGS.map(([, , cure]) => cure.command))];

export function inEditorWords(message: string): { text: string; cures: Cure[] } {
  const cures = new Set<Cure>();
  let text = message;
  for (const [pattern, wording, cure] of WORDINGS) {
    const reworded = text.replace(pattern, wording);
    if (reworded !== text) cures.add(cure);
    text = reworded;
  }
  return { text, cures: [...cures] };
}
