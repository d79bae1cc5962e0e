// One line in, one line out: a payload in hex becomes JSON, and JSON becomes a payload in hex.
const tahu = require("sparkplug-payload").get("spBv1.0");

const plain = (_key, value) => (value?.toNumber ? value.toNumber() : value);

require("readline")
  .createInterface({ input: process.stdin })
  .on("line", (line) =>
    console.log(
      line.startsWith("{")
        ? Buffer.from(tahu.encodePayload(JSON.parse(line))).toString("hex")
        : JSON.stringify(tahu.decodePayload(Buffer.from(line, "hex")), plain),
    ),
  );
