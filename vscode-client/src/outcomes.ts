/** What happens with a report: a review, an edit applied, or a message. The server has done the judging. */

import * as vscode from "vscode";

import { Gesture } from "./gesture";
import { log } from "./log";
import { type Level, notify } from "./notify";
import type { Report, WaitingEdit } from "./protocol";
import type { Review } from "./review/review";
import type { Reviews } from "./review/reviews";
import type { Waiting } from "./review/waiting";
import type { Runs } from "./runs";
import { userSetting } from "./settings";
import { counted, messageOf } from "./text";

const QUIETLY = vscode.ProgressLocation.Window;

export class Outcomes {
  /** The server does one thing at a time with an edit. */
  private readonly busy = new Map<string, Promise<unknown>>();

  constructor(
    private readonly runs: Runs,
    private readonly reviews: Reviews,
    private readonly waiting: Waiting,
  ) {}

  /** `gesture` is the one that asked for it, if any did. */
  async present(report: Report, gesture?: Gesture, mayApply = true): Promise<void> {
    const open = this.reviews.get(report.trace_id);
    // A later report on an edit, as after more of its tests have run, outdates the evidence on show.
    if (open && !report.overtaken) {
      open.standing = "current";
      open.update(report, false);
    }
    if (!report.files) {
      if (!report.overtaken) await this.waiting.remove(report.trace_id);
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
      this.offer(report);
    }
  }

  /** By default, the newest that waits. One that was prepared on save is first fetched. */
  async review(traceId = this.waiting.newest): Promise<void> {
    if (!traceId) throw new Error("No edit is waiting for review.");
    if (this.waiting.isSettled(traceId)) {
      notify("info", "That edit was already accepted or rejected.");
      return;
    }
    const gesture = new Gesture();
    const known = this.waiting.reportOf(traceId);
    const report = known ?? (await this.fetch(traceId))?.report;
    if (!report) throw new Error("That edit no longer waits. Run the command again.");
    await this.waiting.add(report);
    if (!known && !gesture.isFresh) {
      this.offer(report);
      return;
    }
    const review = await this.reviews.open(report, undefined);
    await this.refresh(review);
    if (review.standing !== "outdated") return this.measure(review);
    await this.resume("Assay: review", "assay.review", traceId, {}, QUIETLY);
  }

  /** The code may have changed. */
  async refreshReviews(): Promise<void> {
    await Promise.all(this.reviews.all().map((review) => this.refresh(review)));
  }

  /** Edits that were waiting when the window was last closed. */
  async recall(): Promise<void> {
    await this.reviews.closeRestored();
    for (const traceId of this.waiting.traces) {
      const found = await this.fetch(traceId);
      await (found ? this.waiting.add(found.report) : this.waiting.remove(traceId));
    }
    const { length } = this.waiting.traces;
    if (length) {
      notify("info", `Assay has ${counted(length, "edit")} still waiting for review.`, {
        Review: () => this.review(),
      });
    }
  }

  async accept(review: Review): Promise<void> {
    const { trace_id } = review.report;
    if (this.waiting.isSettled(trace_id)) return; // The second click of a double click.
    this.waiting.settle(trace_id);
    const shown = await review.leave();
    const report = await this.apply(review.report, false).catch(async (error: unknown) => {
      if (this.waiting.reportOf(trace_id)) await this.waiting.add(review.report);
      throw error;
    });
    if (report.applied || !(report.files || report.overtaken)) await this.waiting.remove(trace_id);
    else await this.waiting.add(report.files ? report : review.report);
    // The user has seen the evidence, so only a surprise is worth a message.
    if (!report.applied || report.verdict !== review.report.verdict) this.announce(report);
    else if (!shown)
      notify("info", `Applied the edit ${unsavedIn(report)}.`, { Open: () => review.showPlace(true) });
  }

  /** Unlike closing the review, this tells the server not to offer the edit again. */
  async reject(review: Review): Promise<void> {
    const { trace_id } = review.report;
    if (this.waiting.isSettled(trace_id)) return;
    this.waiting.settle(trace_id);
    await review.leave();
    await this.waiting.remove(trace_id);
    await this.resume("Assay: reject", "assay.decline", trace_id, {}, QUIETLY);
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

  /** A remark on an edit has led to another. */
  replace(traceId: string, report: Report): Promise<void> {
    if (this.waiting.reportOf(traceId)?.diff === report.diff)
      notify("warning", "The model gave the same edit again. Try putting your remark another way.");
    return this.waiting.remove(traceId);
  }

  private offer(report: Report): void {
    const which = report.verdict === "verified" ? "A verified" : "An unproven";
    const weak = report.strength?.pinned === false ? " Your tests do not pin it." : "";
    notify("info", `${which} edit is ready. ${report.message}${weak}`, {
      Review: () => this.review(report.trace_id),
    });
  }

  private fetch(traceId: string): Promise<WaitingEdit | null> {
    return this.runs.ask("assay/waitingEdit", { trace_id: traceId });
  }

  private async refresh(review: Review): Promise<void> {
    // While the server is at work on an edit, it has no word on it.
    review.standing = (await this.fetch(review.report.trace_id))?.standing ?? "outdated";
    review.update(review.report);
  }

  private async open(report: Report): Promise<void> {
    void this.measure(await this.reviews.open(report, "current"));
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
    const run = () => this.runs.command<Report>(title, command, { trace_id: traceId, ...more }, where);
    const running = (this.busy.get(traceId) ?? Promise.resolve()).then(run, run);
    this.busy.set(traceId, running);
    try {
      return await running;
    } catch (error) {
      const { data } = error as { data?: { expired?: boolean } };
      if (data?.expired) await this.waiting.remove(traceId);
      throw error;
    } finally {
      if (this.busy.get(traceId) === running) this.busy.delete(traceId);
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

function unsavedIn({ changed = [] }: Report): string {
  return `to ${changed.join(", ")}, not yet saved`;
}

function announcement(report: Report): [Level, string] {
  const { verdict, applied, overtaken, message, diff, gaps } = report;
  if (overtaken) return ["warning", `${message} To have the edit, undo your change and try again.`];
  if (verdict === "failed") return ["warning", message];
  if (verdict === "clean" || verdict === "question") return ["info", message];
  if (!diff)
    return [
      "warning",
      ["Nothing was changed.", message, ...gaps.filter((gap) => !message.includes(gap))].join(" "),
    ];
  if (!applied)
    return ["warning", "VS Code refused the edit, so nothing was changed. Is the file read-only?"];
  if (verdict === "verified") return ["info", `Applied a verified edit ${unsavedIn(report)}. ${message}`];
  return ["warning", `Applied an unproven edit ${unsavedIn(report)}: review it, or undo it. ${message}`];
}
