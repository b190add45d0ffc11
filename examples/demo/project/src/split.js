/**
 * Splits a bill as evenly as whole cents allow.
 * @param {number} cents
 * @param {number} people
 * @return {number[]}
 */
export function splitBill(cents, people) {
  const share = Math.floor(cents / people);
  return Array.from({length: people}, () => share);
}
