// This script displays the data that page.py describes. A line is one round's moves, as played or as planned.
// A place in the review is a round, one of its lines, and the number of that line's moves that have been made.

const { rounds, transfers } = JSON.parse(document.getElementById("data").textContent);

const RESERVE = 8;
const LISTED_MOVES = 120; // Longer lines are paginated, because a line can have 100,000 moves.
const MARGIN = 8; // The pixels between the moved cards and the edge of the screen.
const SUITS = { C: "♣\uFE0E", D: "♦\uFE0E", H: "♥\uFE0E", S: "♠\uFE0E" }; // U+FE0E prevents emoji rendering.
const KEYS = {
  ArrowLeft: "previous",
  ArrowRight: "next",
  ArrowUp: "previousRound",
  ArrowDown: "nextRound",
  Home: "first",
  End: "last",
  m: "nextMistake",
  M: "nextMistake",
  b: "togglePlan",
  B: "togglePlan",
};

const byId = (id) => document.getElementById(id);
const sections = [...document.querySelectorAll(".round")];
const mistakes = [...sections.keys()].filter((round) => sections[round].classList.contains("mistake"));
const dealWidth = Number(byId("plot").dataset.dealWidth);
const lastRound = rounds.length - 1;

// Places

const lengthOf = (round, line) => rounds[round][line].moves.length;
const startOf = (round) => ({ round, line: "played", step: 0 });
const endOf = (round, line = "played") => ({ round, line, step: lengthOf(round, line) });

let current = startOf(0);
let lastPlayed = current; // Closing a plan returns to this place.

// The address ends in "#round=3&move=5", or in "#round=3&plan=5" in the search's plan. Rounds count from 1.
const linkTo = ({ round, line, step }) => `#round=${round + 1}&${line === "plan" ? "plan" : "move"}=${step}`;

function linkedPlace() {
  const [, number, kind, step] = location.hash.match(/^#round=(\d+)&(move|plan)=(\d+)$/) ?? [];
  const place = { round: number - 1, line: kind === "plan" ? "plan" : "played", step: Number(step) };
  return rounds[place.round]?.[place.line]?.moves.length >= place.step ? place : startOf(0);
}

// Each action returns the place that it leads to, or null if it does not apply.
const actions = {
  first: () => startOf(0),
  last: () => endOf(lastRound),
  next({ round, line, step }) {
    if (step < lengthOf(round, line)) return { round, line, step: step + 1 };
    return line === "played" && round < lastRound ? startOf(round + 1) : null;
  },
  previous({ round, line, step }) {
    if (step > 0) return { round, line, step: step - 1 };
    if (line === "plan") return startOf(round);
    return round > 0 ? endOf(round - 1) : null;
  },
  nextRound: ({ round }) => (round < lastRound ? startOf(round + 1) : endOf(round)),
  previousRound: ({ round, step }) => startOf(step > 0 ? round : Math.max(round - 1, 0)),
  nextMistake({ round, step, atMistake }) {
    if (mistakes.length === 0) return null;
    const from = round === 0 && step === 0 && !atMistake ? 0 : round + 1; // The opening precedes every mistake.
    return { ...startOf(mistakes.find((mistake) => mistake >= from) ?? mistakes[0]), atMistake: true };
  },
  togglePlan({ round, line, step }) {
    if (line === "plan") return lastPlayed;
    if (!rounds[round].plan) return null;
    // At the start of a round, open the plan at its start. Otherwise open it at its end.
    return step === 0 && lengthOf(round, line) > 0 ? { round, line: "plan", step } : endOf(round, "plan");
  },
};

function destinationOf(action) {
  const place = actions[action](current);
  return place && Object.keys(place).some((key) => place[key] !== current[key]) ? place : null;
}

// Returns the piles at a place, and the moves that led there, each with the cards that it moved.
function replay({ round, line, step }) {
  const piles = structuredClone(rounds[round].piles);
  const moves = rounds[round][line].moves.slice(0, step).map((number) => {
    const [source, target, count, notation] = transfers[number];
    const cards = piles[source].splice(-count);
    piles[target].push(...cards);
    return { source, target, cards, notation };
  });
  return { piles, moves };
}

// Text and DOM elements

const rankOf = (card) => card[0].replace("T", "10");
const suitOf = (card) => SUITS[card[1]];
const colourOf = (card) => ("DH".includes(card[1]) ? "red" : "black");
const formatCount = (number) => number.toLocaleString("en");

function nameOfCards(cards) {
  return rankOf(cards[0]) + suitOf(cards[0]) + (cards.length > 1 ? `+${cards.length - 1}` : "");
}

function nameOfPile(pile) {
  if (pile < RESERVE) return `column ${pile}`;
  return pile === RESERVE ? "reserve" : "foundation";
}

function describeMove({ cards, source, target, notation }) {
  return `${nameOfCards(cards)} from ${nameOfPile(source)} to ${nameOfPile(target)} (${notation})`;
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function link(place, className, ...children) {
  return Object.assign(element("button", className, ...children), { onclick: () => show(place) });
}

// The card table

function drawCard(card, isMoved) {
  const corners = [element("span", "", rankOf(card)), element("span", "", suitOf(card))];
  const drawn = element("div", `card ${colourOf(card)}`, ...corners);
  drawn.classList.toggle("moved", isMoved);
  Object.assign(drawn.dataset, { card, suit: suitOf(card) });
  return drawn;
}

function countMoved(pile, move) {
  if (move) return pile === move.target ? move.cards.length : 0;
  return current.round > 0 && pile < RESERVE ? 1 : 0; // The deal move put a card on each column.
}

function drawTable(piles, move) {
  for (const holder of document.querySelectorAll(".pile")) {
    const pile = Number(holder.dataset.pile);
    const cards = pile > RESERVE ? piles[pile].slice(-1) : piles[pile];
    const firstMoved = cards.length - countMoved(pile, move);
    holder.replaceChildren(...cards.map((card, index) => drawCard(card, index >= firstMoved)));
    holder.style.setProperty("--cards", cards.length);
  }
  for (const [column, number] of [...byId("column-numbers").children].entries()) {
    number.classList.toggle("source", column === move?.source);
  }
  byId("stock-size").textContent = rounds[current.round].stock;
  document.querySelector(".back").classList.toggle("empty", rounds[current.round].stock === 0);
}

// Scrolls this window, and not a notebook around it, so that the moved cards are in view below the buttons. As much
// of the table above them as fits is in view too. If no card has moved, the foundations take their place.
function revealMovedCards() {
  const moved = [...document.querySelectorAll(".card.moved")];
  const boxes = (moved.length > 0 ? moved : [byId("foundations")]).map((shown) => shown.getBoundingClientRect());
  const above = Math.min(...boxes.map((box) => box.top)) - byId("controls").offsetHeight;
  const below = Math.max(...boxes.map((box) => box.bottom)) + MARGIN - innerHeight;
  if (above >= 0 && below <= 0) return;
  const toViewer = Math.min(byId("viewer").getBoundingClientRect().top, 0);
  scrollBy(0, Math.min(Math.max(toViewer, below), above));
}

function describe(move) {
  const { round, line, step } = current;
  const { name, firstMove } = sections[round].dataset;
  const total = Number(sections[lastRound].dataset.firstMove) + lengthOf(lastRound, "played");
  const plan = mistakes.includes(round) ? "better plan" : "the search's plan";
  byId("place").textContent =
    line === "plan"
      ? `${name}, ${plan}: move ${step} of ${lengthOf(round, line)}`
      : `${name}: move ${formatCount(Number(firstMove) + step)} of ${formatCount(total)}`;
  if (move) {
    byId("move").textContent = describeMove(move);
  } else if (current.atMistake) {
    byId("move").textContent = `This round is a mistake: it loses ${sections[round].querySelector(".loss").textContent}`;
  } else {
    byId("move").textContent = round > 0 ? "After the deal" : "The opening";
  }
}

// The move list

function listMove(move, place) {
  const { target, cards } = move;
  const destination = target < RESERVE ? target : nameOfPile(target)[0];
  const button = link(place, "", element("span", colourOf(cards[0]), nameOfCards(cards)), `→${destination}`);
  button.title = describeMove(move);
  button.dataset.step = place.step;
  return button;
}

// Lists the page of a line that holds the place's move, and returns the list's element.
function listMoves({ round, line, step }) {
  const list = sections[round].querySelector(`[data-line="${line}"]`);
  const first = Math.floor(Math.max(step - 1, 0) / LISTED_MOVES) * LISTED_MOVES;
  if (list.dataset.first === String(first)) return list;

  const at = (made) => ({ round, line, step: made });
  const length = lengthOf(round, line);
  const end = Math.min(first + LISTED_MOVES, length);
  const { moves } = replay(at(end));
  const items = moves.slice(first).map((move, index) => listMove(move, at(first + index + 1)));
  if (first > 0) items.unshift(link(at(first), "aside", `${formatCount(first)} earlier…`));
  if (end < length) {
    items.push(link(at(end + 1), "aside", `${formatCount(length - end)} more…`));
  } else if (rounds[round][line].deals) {
    items.push(line === "plan" ? element("span", "aside", "deal") : link(startOf(round + 1), "aside", "deal"));
  } else if (length === 0) {
    items.push(element("span", "aside", "no move"));
  }
  list.replaceChildren(...items);
  list.dataset.first = first;
  return list;
}

function markInList(hadFocus) {
  const section = sections[current.round];
  const move = listMoves(current).querySelector(`[data-step="${current.step}"]`);
  document.querySelector("[aria-current]")?.removeAttribute("aria-current");
  move?.setAttribute("aria-current", "step");
  for (const other of sections) other.classList.toggle("current", other === section);
  if (hadFocus) (move ?? section.querySelector(".heading")).focus({ preventScroll: true });
  const fits = section.offsetHeight <= byId("rounds").clientHeight;
  const heading = section.querySelector(current.line === "plan" ? ".plan p" : "h2");
  scrollListTo(fits ? section : (move ?? heading));
}

// `scrollIntoView` would also scroll the page, and a notebook around it.
function scrollListTo(target) {
  const list = byId("rounds");
  const outer = list.getBoundingClientRect();
  const inner = target.getBoundingClientRect();
  if (inner.top < outer.top || inner.bottom > outer.bottom) {
    list.scrollTop += inner.top - outer.top - (outer.height - inner.height) / 2;
  }
}

// The plot

function moveCursor() {
  const { round, line, step } = current;
  const played = step / Math.max(lengthOf(round, line), 1);
  byId("cursor").style.left = `${(100 * (round + dealWidth + (1 - dealWidth) * played)) / rounds.length}%`;
}

function placeUnder({ clientX }) {
  const { left, width } = byId("plot").getBoundingClientRect();
  const x = Math.max(((clientX - left) / width) * rounds.length, 0);
  const round = Math.min(Math.floor(x), lastRound);
  const played = Math.min(Math.max((x - round - dealWidth) / (1 - dealWidth), 0), 1);
  return { round, line: "played", step: Math.round(played * lengthOf(round, "played")) };
}

// Input

function show(place) {
  if (!place) return;
  // The focused button may be about to disappear, because a plan closes or another page of moves is listed.
  const hadFocus = byId("rounds").contains(document.activeElement);
  current = place;
  const { piles, moves } = replay(place);
  const inPlan = place.line === "plan";
  if (!inPlan) lastPlayed = place;
  document.body.classList.toggle("in-plan", inPlan);
  drawTable(piles, moves.at(-1));
  describe(moves.at(-1));
  markInList(hadFocus);
  revealMovedCards();
  moveCursor();
  for (const button of document.querySelectorAll("[data-action]")) {
    button.setAttribute("aria-disabled", !destinationOf(button.dataset.action));
  }
  document.querySelector('[data-action="togglePlan"]').setAttribute("aria-pressed", inPlan);
  if (window === top) history.replaceState(null, "", linkTo(place)); // A notebook's frame has no address.
}

function showLinked() {
  const place = linkedPlace();
  lastPlayed = startOf(place.round);
  show(place);
}

for (const [round, section] of sections.entries()) {
  section.querySelector(".heading").onclick = () => show(startOf(round));
  listMoves(startOf(round));
  if (rounds[round].plan) {
    section.querySelector(".plan-end").onclick = () => show(endOf(round, "plan"));
    listMoves({ round, line: "plan", step: 0 });
  }
}

for (const button of document.querySelectorAll("[data-action]")) {
  button.onclick = () => show(destinationOf(button.dataset.action));
}

byId("plot").onclick = (event) => show(placeUnder(event));

document.onkeydown = (event) => {
  if (!(event.key in KEYS) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  show(destinationOf(KEYS[event.key]));
};

window.onhashchange = showLinked;
showLinked();
