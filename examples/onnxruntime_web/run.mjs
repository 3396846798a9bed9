// Runs the cases that `onnx-parity export` wrote on onnxruntime-web:  node run.mjs DIR
//
// A child process does the work. It marks each data set as a crash before it runs it, so a trap or
// a hang costs one case, and a fresh child goes on with the next.
import { fork } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import protobuf from "protobufjs";

const SECONDS_PER_CASE = 20;
const TensorProto = protobuf.parse(`message TensorProto {
  repeated int64 dims = 1;
  optional int32 data_type = 2;
  repeated bytes string_data = 6;
  optional string name = 8;
  optional bytes raw_data = 9;
}`).root.lookupType("TensorProto");
// By ONNX's code: the runtime's name for each type that it has, and the array that holds it.
const TYPES = {
  1: ["float32", Float32Array], 2: ["uint8", Uint8Array], 3: ["int8", Int8Array],
  4: ["uint16", Uint16Array], 5: ["int16", Int16Array], 6: ["int32", Int32Array],
  7: ["int64", BigInt64Array], 8: ["string"], 9: ["bool", Uint8Array],
  10: ["float16", Uint16Array], 11: ["float64", Float64Array], 12: ["uint32", Uint32Array],
  13: ["uint64", BigUint64Array], 21: ["uint4", Uint8Array], 22: ["int4", Uint8Array],
};
const GAP = /Could not find an implementation|Failed to find kernel|unsupported data type/i;

const listed = (folder, pattern) =>
  fs.readdirSync(folder).filter((name) => pattern.test(name))
    .sort((a, b) => a.localeCompare(b, "en", { numeric: true }))
    .map((name) => path.join(folder, name));
const answersOf = (set) => listed(set, /^(actual_\d+\.pb|error\.txt)$/);
const setsOf = (folder) => listed(folder, /^test_data_set_\d+$/);
const modelsIn = (root) =>
  [root, ...listed(root, /./)].filter((each) => fs.existsSync(path.join(each, "model.onnx")));

function read(ort, file) {
  const { name, dims, dataType, rawData, stringData } = TensorProto.decode(fs.readFileSync(file));
  if (!TYPES[dataType]) throw new Error(`unsupported data type ${dataType}`);
  const [type, Elements] = TYPES[dataType];
  const data = Elements ? new Elements(Uint8Array.from(rawData).buffer) : stringData.map(String);
  return [name, new ort.Tensor(type, data, dims.map(Number))];
}

function write(file, { type, dims, data }) {
  const dataType = Number(Object.keys(TYPES).find((code) => TYPES[code][0] === type));
  const contents = type === "string"
    ? { stringData: data.map((each) => Buffer.from(each)) }
    : { rawData: Buffer.from(data.buffer, data.byteOffset, data.byteLength) };
  fs.writeFileSync(file, TensorProto.encode({ dims, dataType, ...contents }).finish());
}

async function work(root, start) {
  const ort = await import("onnxruntime-web");
  ort.env.wasm.numThreads = 1;
  for (const [number, folder] of [...modelsIn(root).entries()].slice(start)) {
    let session;
    for (const set of setsOf(folder).filter((each) => !answersOf(each).length)) {
      const error = path.join(set, "error.txt");
      fs.writeFileSync(error, "crash: the process ended");
      await new Promise((sent) => process.send({ number, error }, sent));
      try {
        const feeds = Object.fromEntries(listed(set, /^input_\d+\.pb$/).map((f) => read(ort, f)));
        const model = fs.readFileSync(path.join(folder, "model.onnx"));
        session ??= await ort.InferenceSession.create(model, { logSeverityLevel: 4 });
        const outputs = await session.run(feeds, { logSeverityLevel: 4 });
        session.outputNames.forEach((name, n) => write(path.join(set, `actual_${n}.pb`), outputs[name]));
        fs.rmSync(error);
      } catch (failure) {
        // After a trap, the module's memory cannot be trusted.
        const isTrap = failure instanceof WebAssembly.RuntimeError;
        const kind = isTrap ? "crash: " : GAP.test(failure) ? "not implemented: " : "";
        fs.writeFileSync(error, kind + failure);
        if (isTrap) process.exit(1);
      }
    }
    await session?.release();
  }
  process.exit(0);
}

async function supervise(root) {
  modelsIn(root).flatMap(setsOf).flatMap(answersOf).forEach((each) => fs.rmSync(each));
  for (let start = 0, status = 1; status !== 0; ) {
    const child = fork(process.argv[1], [root, start]);
    let timer;
    child.on("message", ({ number, error }) => {
      start = number;
      clearTimeout(timer);
      timer = setTimeout(() => {
        child.kill("SIGKILL");
        fs.writeFileSync(error, `timeout: no answer within ${SECONDS_PER_CASE} s`);
      }, 1000 * SECONDS_PER_CASE);
    });
    [status] = await once(child, "close");
    clearTimeout(timer);
    if (status !== 0 && !timer) throw new Error("onnxruntime-web did not start");
  }
}

const [root, start] = process.argv.slice(2);
if (!root) throw new Error("give the folder that `onnx-parity export` wrote");
await (process.send ? work(root, Number(start)) : supervise(root));
