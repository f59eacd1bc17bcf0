/** What happens with a report: a review, an edit applied, or a message. The server has done the judging. */

import * as vscode from "vscode";

import { Gesture } from "./gesture";
import { log } from "./log";
import { type Level, notify } from "./notify";
import type { Report } from "./protocol";
import type { Review } from "./review/review";
import type { Reviews } from "./review/reviews";
import type { Waiting } from "./review/waiting";
import type { Runs } from "./runs";
import { userSetting } from "./settings";
import { counted, messageOf } from "./text";

const QUIETLY = vscode.ProgressLocation.Window;

export class Outcomes {
  private readonly requested = new Map<string, Gesture>();

  constructor(
    private readonly runs: Runs,
    private readonly reviews: Reviews,
    private readonly waiting: Waiting,
  ) {}

  /** `gesture` is the one that asked for it, if any did. */
  async present(report: Report, gesture?: Gesture, mayApply = true): Promise<void> {
    const open = this.reviews.get(report.trace_id);
    // A later report on an edit, as after more of its tests have run, outdates the evidence on show.
    open?.update(report);
    if (!report.files) {
      await this.waiting.remove(report.trace_id);
      this.announce(report);
      return;
    }
    await this.waiting.add(report);
    if (open) {
      void this.measure(open);
      if (gesture?.isFresh) await this.open(report);
    } else if (mayApply && report.verdict === "verified" && userSetting("applyVerified")) {
      await this.present(await this.apply(report, true), gesture, false);
    } else if (gesture?.isFresh) {
      await this.open(report);
    } else {
      const which = report.verdict === "verified" ? "A verified" : "An unproven";
      const weak = report.strength?.pinned === false ? " Your tests do not pin it." : "";
      notify("info", `${which} edit is ready. ${report.message}${weak}`, {
        Review: () => this.review(report.trace_id),
      });
    }
  }

  /** A report that the server sent by `assay/report`, which the user may not be waiting for. */
  receive(report: Report): Promise<void> {
    const gesture = this.requested.get(report.trace_id);
    this.requested.delete(report.trace_id);
    return this.present(report, gesture);
  }

  /** By default, the newest that waits. One prepared on save, or kept over a reload, is first fetched. */
  async review(traceId = this.waiting.newest): Promise<void> {
    if (!traceId) throw new Error("No edit is waiting for review.");
    const known = this.waiting.reportOf(traceId);
    if (known) return this.open(known);
    this.requested.set(traceId, new Gesture());
    await this.resume("Assay: review", "assay.review", traceId, {}, QUIETLY);
  }

  /** Edits that were waiting when the window was last closed. */
  async recall(): Promise<void> {
    await this.reviews.closeRestored();
    if (this.waiting.newest) {
      notify("info", `Assay has ${counted(this.waiting.size, "edit")} still waiting for review.`, {
        Review: () => this.review(),
      });
    }
  }

  async accept(review: Review): Promise<void> {
    await review.close();
    // Now, and not once it is applied: by then the user may be typing elsewhere.
    const shown = await review.showPlace();
    const report = await this.apply(review.report, false);
    await (report.files ? this.waiting.add(report) : this.waiting.remove(report.trace_id));
    // The user has seen the evidence, so only a surprise is worth a message.
    if (!report.applied || report.verdict !== review.report.verdict) this.announce(report);
    else if (!shown)
      notify("info", "Applied the edit. It is not saved yet.", { Open: () => review.showPlace(true) });
  }

  /** Unlike closing the review, this tells the server not to offer the edit again. */
  async reject(review: Review): Promise<void> {
    await review.close();
    await this.forget(review.report.trace_id);
    const { trace_id } = review.report;
    await this.runs.command("Assay: reject", "assay.decline", { trace_id }, QUIETLY);
  }

  async addTests(review: Review): Promise<void> {
    await review.close();
    const gesture = new Gesture();
    const report = await this.resume(
      "Assay: add the missing tests",
      "assay.addTests",
      review.report.trace_id,
    );
    await this.present(report, gesture, false);
  }

  forget(traceId: string): Promise<void> {
    return this.waiting.remove(traceId);
  }

  private async open(report: Report): Promise<void> {
    void this.measure(await this.reviews.open(report));
  }

  /** The verdict is on show by now, and strength joins it. */
  private async measure(review: Review): Promise<void> {
    const { report } = review;
    if (report.strength) return;
    const params = { command: "assay.measureStrength", arguments: [{ trace_id: report.trace_id }] };
    const measured = await this.runs
      .ask<Report | null>("workspace/executeCommand", params)
      .catch((error: unknown) => log.warn(messageOf(error)));
    if (review.report === report) review.update({ ...report, strength: measured?.strength ?? null }, true);
  }

  private apply({ trace_id }: Report, pinned: boolean): Promise<Report> {
    return this.resume("Assay: apply", "assay.apply", trace_id, { pinned }, QUIETLY);
  }

  private async resume(
    title: string,
    command: string,
    traceId: string,
    more = {},
    where?: vscode.ProgressLocation,
  ) {
    try {
      return await this.runs.command<Report>(title, command, { trace_id: traceId, ...more }, where);
    } catch (error) {
      const { data } = error as { data?: { expired?: boolean } };
      if (data?.expired) await this.waiting.remove(traceId);
      throw error;
    }
  }

  private announce(report: Report): void {
    const run =
      (...command: [string, ...string[]]) =>
      () =>
        vscode.commands.executeCommand(...command);
    const buttons: Record<string, () => unknown> = {
      "Show Report": run("assay.showReport", report.trace_id),
    };
    if (report.files) buttons.Review = () => this.review(report.trace_id);
    if (report.overtaken) buttons["Try Again"] = () => this.review(report.trace_id);
    else if (report.verdict === "failed" && !report.model)
      buttons["Choose a Model"] = run("assay.chooseModel");
    notify(...announcement(report), buttons);
  }
}

function announcement({ verdict, applied, overtaken, message }: Report): [Level, string] {
  if (overtaken) return ["warning", `${message} To have the edit, undo your change and try again.`];
  if (verdict === "failed") return ["warning", message];
  if (verdict === "clean" || verdict === "question") return ["info", message];
  if (!applied)
    return ["warning", "VS Code refused the edit, so nothing was changed. Is the file read-only?"];
  if (verdict === "verified") return ["info", `Applied a verified edit. ${message}`];
  return ["warning", `Applied an unproven edit: review it, or undo it. ${message}`];
}
