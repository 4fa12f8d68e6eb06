/**
 * Shows HTML from Python, and brings its links, pagers, lazy sections and tensors to life.
 * @import { Shell } from "./shell.js"
 */
import { html, onEntry } from "./dom.js";
import { TensorView } from "./tensor.js";

/** @param {HTMLElement} control */
function argumentsOf(control) {
  return JSON.parse(control.dataset.arguments ?? "{}");
}

/**
 * Whether two elements send the same command.
 * @param {Element} one
 * @param {Element} other
 */
function isSameControl(one, other) {
  return ["data-control", "data-arguments"].every(
    (name) => one.getAttribute(name) === other.getAttribute(name),
  );
}

/**
 * An output cell lists the input cells that it depends on.
 * @param {HTMLElement} panel
 * @param {EventTarget | null} target
 */
function lightSources(panel, target) {
  const sources = new Set(target instanceof HTMLElement ? target.dataset.from?.split(" ") : []);
  for (const cell of panel.querySelectorAll("[data-source]"))
    cell.classList.toggle("lit", sources.has(cell.getAttribute("data-source") ?? ""));
}

export class Panel {
  /**
   * @param {Shell} shell
   * @param {(method: string, values: object) => void} use Gets the command of a control that is used.
   * @param {(data: DOMStringMap) => void} follow Gets the data of any other button that is pressed.
   */
  constructor(shell, use = () => {}, follow = () => {}) {
    this.shell = shell;
    this.use = use;
    this.follow = follow;
    this.markup = "";
    this.isFilling = false;
    this.isPressed = false;
    /** @type {HTMLInputElement | null} */
    this.lastSent = null;
    /** @type {[string, boolean] | null} What to show once the pointer is released. */
    this.postponed = null;
    /** @type {TensorView[]} Those that came with the markup, and not with a section opened later. */
    this.tensors = [];
    this.contents = new AbortController();
    this.element = html("div", {
      class: "panel ox-card scroller",
      tabindex: 0,
      role: "region",
      "aria-label": "Details",
    });
    const click = () => shell.act("select", {});
    this.wayBack = html(
      "nav",
      { class: "way-back", hidden: "" },
      html("button", { "aria-label": "Back to the overview", click }, "‹ Overview"),
    );
    this.element.addEventListener("click", (event) => this.click(/** @type {Element} */ (event.target)));
    this.element.addEventListener(
      "toggle",
      (event) => this.unfold(/** @type {Element} */ (event.target)),
      true,
    );
    this.element.addEventListener("change", ({ target }) => {
      if (target instanceof HTMLInputElement && target.type === "range") this.send(target);
    });
    onEntry(this.element, (box) => this.send(box));
    for (const event of ["pointerover", "focusin"])
      this.element.addEventListener(event, ({ target }) => lightSources(this.element, target));
    this.holdStillWhilePressed();
    shell.lifetime.signal.addEventListener("abort", () => this.contents.abort());
  }

  /** @param {HTMLInputElement} input */
  send(input) {
    if (!input.dataset.control || this.isFilling) return;
    if (!input.closest(".ox-form")) input.defaultValue = input.value;
    this.lastSent = input;
    this.use(input.dataset.control, { ...argumentsOf(input), typed: input.value });
  }

  /** Pressing a button commits the box beside it, and the answer must not replace that button mid-click. */
  holdStillWhilePressed() {
    this.element.addEventListener("pointerdown", ({ target, button }) => {
      this.isPressed =
        button === 0 && target instanceof Element && target.matches("[data-control], [data-submit]");
    });
    const release = () => {
      const { postponed } = this;
      [this.isPressed, this.postponed] = [false, null];
      if (postponed) this.show(...postponed);
    };
    const options = { signal: this.shell.lifetime.signal, capture: true };
    for (const name of ["pointerup", "pointercancel"])
      window.addEventListener(name, () => this.isPressed && setTimeout(release), options);
  }

  /**
   * @param {string} markup
   * @param {boolean} isSameSubject
   */
  show(markup, isSameSubject) {
    if (this.isPressed) {
      this.postponed = [markup, isSameSubject && (this.postponed?.[1] ?? true)];
      return;
    }
    if (markup === this.markup) return;
    this.markup = markup;
    this.contents.abort();
    this.contents = new AbortController();
    const focused = this.element.querySelector("[data-control]:focus");
    const restore = isSameSubject ? this.remember() : () => this.element.scrollTo(0, 0);
    this.tensors = this.fill(this.element, markup, isSameSubject ? this.tensors : []);
    this.element.prepend(this.wayBack);
    restore();
    if (focused) this.focusTwinOf(focused);
  }

  /**
   * The control that was in use keeps the focus, so that Enter on "Next" goes on stepping.
   * @param {Element} focused
   */
  focusTwinOf(focused) {
    const twin = [...this.element.querySelectorAll("[data-control]")].find((each) =>
      isSameControl(each, focused),
    );
    if (
      twin instanceof HTMLInputElement &&
      focused instanceof HTMLInputElement &&
      focused.value !== focused.defaultValue &&
      !(focused === this.lastSent && twin.defaultValue !== focused.defaultValue)
    )
      twin.value = focused.value;
    if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
  }

  /** @param {boolean} isOffered Whether something is selected, so that there is an overview to go back to. */
  offerOverview(isOffered) {
    this.wayBack.hidden = !isOffered;
  }

  /** New facts about the same subject must not undo the reader's scrolling, unfolding or typing. */
  remember() {
    const { element } = this;
    const sections = () =>
      [...element.querySelectorAll(":scope > details")].filter((each) => each instanceof HTMLDetailsElement);
    const title = (/** @type {Element} */ section) => section.firstElementChild?.textContent;
    const wasOpen = new Map(sections().map((section) => [title(section), section.open]));
    const scrolled = element.scrollTop;
    return () => {
      for (const section of sections()) section.open = wasOpen.get(title(section)) ?? section.open;
      element.scrollTop = scrolled;
    };
  }

  /**
   * @param {HTMLElement} place
   * @param {string} markup
   * @param {TensorView[]} earlier Views of the same values, whose slices and cells the new ones take over.
   */
  fill(place, markup, earlier = []) {
    const heights = earlier.map((view) => view.element.offsetHeight);
    this.isFilling = true;
    // Losing the focused button would hand the keys back to the notebook.
    if (place.matches(":focus-within")) this.element.focus({ preventScroll: true });
    place.innerHTML = markup;
    this.isFilling = false;
    return [...place.querySelectorAll("[data-tensor]")].map((holder, at) => {
      const handle = Number(holder.getAttribute("data-tensor"));
      const view = new TensorView(this.shell.channel, handle, this.contents.signal, earlier[at]);
      // It is empty until the kernel answers, which would scroll the panel.
      holder.setAttribute("style", `min-height:${heights[at] ?? 0}px`);
      holder.append(view.element);
      return view;
    });
  }

  /**
   * @param {HTMLElement} place
   * @param {number} handle
   * @param {number} start
   */
  load(place, handle, start) {
    return this.shell.channel.request("fragment", { handle, start }, { signal: this.contents.signal }).then(
      (markup) => this.fill(place, markup),
      (error) => this.shell.complain(error),
    );
  }

  /** @param {Element} section */
  unfold(section) {
    const place = section.querySelector(":scope[open] > [data-later]:empty");
    if (place instanceof HTMLElement) this.load(place, Number(place.dataset.later), 0);
  }

  /** @param {HTMLElement} button It stands before the code. */
  async copy(button) {
    try {
      await navigator.clipboard.writeText(button.nextElementSibling?.textContent ?? "");
      button.textContent = "Copied";
    } catch {
      this.shell.complain(new Error("This page may not use the clipboard. Select the text and copy it."));
    }
  }

  /** @param {Element} target */
  async click(target) {
    const button = target.closest("button");
    if (!button || button.closest("[data-tensor], .way-back")) return;
    const pages = button.closest("[data-pages]");
    if (button.dataset.start && pages instanceof HTMLElement) {
      await this.load(pages, Number(pages.dataset.pages), Number(button.dataset.start));
      const again = pages.querySelector(`:scope > .ox-pager > [title="${button.title}"]`);
      if (again instanceof HTMLElement) again.focus({ preventScroll: true });
    } else if ("submit" in button.dataset) {
      const box = button.parentElement?.querySelector("input");
      box?.focus();
      if (box) this.send(box);
    } else if ("copy" in button.dataset) this.copy(button);
    else if (button.dataset.control) this.use(button.dataset.control, argumentsOf(button));
    else this.follow(button.dataset);
  }
}
