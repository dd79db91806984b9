// Calls to the console's server.

/** Takes the link that the console printed, or its token alone. Other tabs of this browser then have it too. */
export const useToken = link => localStorage.setItem('token', link.trim().split('#').at(-1));

export async function call(name, request = {}) {
  let response;
  try {
    response = await fetch('/api/' + name, {
      method: 'POST',
      headers: { Authorization: 'Bearer ' + encodeURIComponent(localStorage.getItem('token')) },
      body: JSON.stringify(request),
      signal: AbortSignal.timeout(40000),
    });
  } catch {
    throw new Error('The console cannot be reached. Is dedup console still running, and your tunnel open?');
  }
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

/** Follows a job to its end, and returns its result. The server holds each answer for a moment. */
export async function finish(job, onProgress) {
  for (;;) {
    const { done, result } = await call('job', { job });
    if (result !== null) return result;
    onProgress(done);
  }
}
