// Reads what bundle.py packs.

const TYPED_ARRAYS = {
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  int32: Int32Array,
  float32: Float32Array,
  float64: Float64Array,
};
const LENGTH_BYTES = 8;

function bytesOf(binary) {
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}

export async function unpack(base64) {
  const zipped = Uint8Array.fromBase64?.(base64) ?? bytesOf(atob(base64));
  const stream = new Response(zipped).body.pipeThrough(new DecompressionStream("gzip"));
  const buffer = await new Response(stream).arrayBuffer();
  const length = new DataView(buffer).getUint32(0, true);
  const json = new TextDecoder().decode(new Uint8Array(buffer, LENGTH_BYTES, length));

  function withArrays(value) {
    if (value === null || typeof value !== "object") return value;
    if (value.dtype) {
      const start = LENGTH_BYTES + length + value.offset;
      return new TYPED_ARRAYS[value.dtype](buffer, start, value.length);
    }
    if (Array.isArray(value)) return value.map(withArrays);
    return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, withArrays(part)]));
  }
  return withArrays(JSON.parse(json));
}

/** One row of a ragged array. */
export function rowOf({ starts, values }, row) {
  return values.subarray(starts[row], starts[row + 1]);
}

/** One row of a coded column; undefined where it is missing. */
export function levelOf({ levels, codes }, row) {
  return levels[codes[row]];
}
