/**
 * What Python sends. This file holds types only and never reaches the browser.
 *
 * @typedef {object} Host The part of anywidget's model that is used here.
 * @property {(name: string) => any} get
 * @property {(event: string, listener: (...values: any[]) => void) => void} on
 * @property {(event: string, listener: (...values: any[]) => void) => void} off
 * @property {(message: object) => void} send
 * @property {{get_model: (id: string) => Promise<{comm_live?: boolean}>}} [widget_manager]
 *
 * @typedef {[x: number, y: number, width: number, height: number]} Area
 *
 * @typedef {object} Box
 * @property {number} key
 * @property {string} kind node, group, frame (an open group), input, output, weight, missing or stub
 * @property {Area} area
 * @property {[x: number, y: number, style: string, words: string][]} texts
 * @property {string} tip
 * @property {string} [family]
 * @property {boolean} [shaded]
 * @property {boolean} [opens] It is a family of inputs or outputs.
 * @property {[x: number, width: number, words: string, colour: string]} [badge] An overlay's mark.
 * @property {[x: number, y: number, width: number, words: string, value: string][]} [chips]
 * @property {[family: string, share: number][]} [mix]
 *
 * @typedef {object} Edge
 * @property {number} from
 * @property {number} to
 * @property {string} value
 * @property {string} path
 * @property {[x: number, y: number, x: number, y: number]} ends
 * @property {[left: number, right: number]} across
 * @property {string} [label]
 * @property {boolean} [dashed]
 * @property {number} [family] The key of the box that a click on it selects.
 * @property {string[]} [bus] All the values that it carries.
 *
 * @typedef {object} Picture
 * @property {number} width
 * @property {number} height
 * @property {[key: number, name: string][]} trail
 * @property {Box[]} boxes A frame comes before the boxes inside it.
 * @property {Edge[]} edges
 * @property {Record<string, string>} colours Of each family.
 * @property {[title: string, entries: [colour: string, words: string][]] | null} legend
 * @property {boolean} fold
 * @property {number} framing Changes when the camera should start afresh.
 * @property {number} [edition] Changes when the model does, and with it the keys.
 * @property {[before: number, after: number][]} [carried] The keys of the boxes that outlived that change.
 *
 * @typedef {object} Selected
 * @property {number | null} key
 * @property {string | null} value
 * @property {boolean} isEmpty
 * @property {boolean} [isEditing]
 * @property {string[]} directions
 * @property {number[] | null} lit The boxes upstream or downstream, while that is highlighted.
 * @property {number} reveal Changes when the camera should go to the selection.
 * @property {string} panel HTML, in which Python has escaped all text.
 * @property {{origin: string} | null} [playground] While it is open on a node. It has the traits of form.js too.
 *
 * @typedef {{start: number, step: number, length: number, title?: string, names?: string[]}} Axis
 *
 * @typedef {object} TensorFacts
 * @property {string} summary
 * @property {string} note
 * @property {string[]} readings
 * @property {Axis[]} axes
 * @property {(number | null)[]} shown The axes of the rows and of the columns.
 * @property {(number | null)[] | null} imageAxes
 * @property {string[]} modes
 * @property {boolean} isSliced
 * @property {boolean} hasStatistics
 *
 * @typedef {{stops: string[], low: string, high: string, special: [string, string][]}} Legend
 */
export {};
