/**
 * Shows HTML from Python, and brings its links, pagers, lazy sections and tensors to life.
 * @import { Shell } from "./shell.js"
 */
import { html } from "./dom.js";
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
      if (target instanceof HTMLInputElement && target.dataset.control)
        use(target.dataset.control, { ...argumentsOf(target), typed: target.value });
    });
    shell.lifetime.signal.addEventListener("abort", () => this.contents.abort());
  }

  /**
   * @param {string} markup
   * @param {boolean} isSameSubject
   */
  show(markup, isSameSubject) {
    if (markup === this.markup) return;
    this.markup = markup;
    this.contents.abort();
    this.contents = new AbortController();
    const restore = isSameSubject ? this.remember() : () => this.element.scrollTo(0, 0);
    this.fill(this.element, markup);
    this.element.prepend(this.wayBack);
    restore();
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
    const [scrolled, focused] = [element.scrollTop, element.querySelector("[data-control]:focus")];
    return () => {
      for (const section of sections()) section.open = wasOpen.get(title(section)) ?? section.open;
      element.scrollTop = scrolled;
      const twin =
        focused &&
        [...element.querySelectorAll("[data-control]")].find((each) => isSameControl(each, focused));
      if (
        twin instanceof HTMLInputElement &&
        focused instanceof HTMLInputElement &&
        focused.value !== focused.defaultValue
      )
        twin.value = focused.value;
      if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
    };
  }

  /**
   * @param {HTMLElement} place
   * @param {string} markup
   */
  fill(place, markup) {
    // Losing the focused button would hand the keys back to the notebook.
    if (place.matches(":focus-within")) this.element.focus({ preventScroll: true });
    place.innerHTML = markup;
    for (const holder of place.querySelectorAll("[data-tensor]")) {
      const handle = Number(holder.getAttribute("data-tensor"));
      holder.append(new TensorView(this.shell.channel, handle, this.contents.signal).element);
    }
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

  /** @param {Element} target */
  async click(target) {
    const button = target.closest("button");
    if (!button || button.closest("[data-tensor], .way-back")) return;
    const pages = button.closest("[data-pages]");
    if (button.dataset.start && pages instanceof HTMLElement) {
      await this.load(pages, Number(pages.dataset.pages), Number(button.dataset.start));
      const again = pages.querySelector(`:scope > .ox-pager > [title="${button.title}"]`);
      if (again instanceof HTMLElement) again.focus({ preventScroll: true });
    } else if (button.dataset.control) this.use(button.dataset.control, argumentsOf(button));
    else this.follow(button.dataset);
  }
}
