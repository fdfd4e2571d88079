// Keeps a Buffer from each request, and waits for its input to end.
const kept = [];

function remember(size) {
  kept.push(Buffer.alloc(size, 1));
}

function tidy(count) {
  return JSON.stringify(Array.from({length: count}, (_, i) => ({i}))).length;
}

const timer = setInterval(function request() {
  remember(200000);
  tidy(500);
  if (kept.length === 600) {
    clearInterval(timer);
    console.log("ready");
    process.stdin.resume();
  }
}, 3);
