"""Run by clients.test.js, against a server whose model answers "Re: " and the message."""

import unittest

import openai

client = openai.OpenAI()


def complete(words, client=client, **more):
    messages = [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": words}]
    return client.chat.completions.create(model="health-chat", messages=messages, temperature=0.2, **more)


def transcript(thread):
    return [message["content"] for message in client.get(f"/threads/{thread}/messages", cast_to=object)["data"]]


class OpenAi(unittest.TestCase):
    def test_agents_are_models(self):
        self.assertIn("health-chat", [model.id for model in client.models.list()])
        with self.assertRaises(openai.NotFoundError) as caught:
            client.models.retrieve("gpt")
        self.assertEqual(caught.exception.code, "model_not_found")

    def test_a_header_continues_a_thread(self):
        for words in ["One", "Two"]:
            completion = complete(words, extra_headers={"X-Deskbell-Thread": "t"})
        self.assertEqual((completion.choices[0].message.content, completion.usage.completion_tokens), ("Re: Two", 24))
        self.assertEqual(transcript("t"), ["One", "Re: One", "Two", "Re: Two"])

    def test_a_stream_has_usage_and_hides_the_agents_calls(self):
        words = "book Ana 2040-01-04 at 10:00"
        *chunks, last = complete(words, stream=True, stream_options={"include_usage": True})
        deltas = [chunk.choices[0].delta for chunk in chunks]
        self.assertEqual("".join(delta.content or "" for delta in deltas), f"Re: {words}")
        self.assertGreater(len(deltas), 4)
        self.assertFalse(any(delta.tool_calls for delta in deltas))
        self.assertEqual((chunks[-1].choices[0].finish_reason, last.choices, last.usage.completion_tokens), ("stop", [], 48))

    def test_a_failed_turn_raises_and_is_not_tried_again(self):
        with self.assertRaises(openai.InternalServerError):
            complete("fail", extra_headers={"X-Deskbell-Thread": "failing"})
        self.assertEqual(transcript("failing").count("fail"), 1)
        with self.assertRaises(openai.APIError):
            list(complete("fail", stream=True))

    def test_a_retry_after_a_lost_answer_repeats_no_turn(self):
        answers = []

        def lose_the_first(response):
            answers.append(response)
            if len(answers) == 1:
                response.status_code = 502
                del response.headers["x-should-retry"]

        lossy = openai.OpenAI(http_client=openai.DefaultHttpxClient(event_hooks={"response": [lose_the_first]}))
        completion = complete("Once", lossy, extra_headers={"X-Deskbell-Thread": "lossy"})
        self.assertEqual((len(answers), completion.choices[0].message.content), (2, "Re: Once"))
        self.assertEqual(transcript("lossy"), ["Once", "Re: Once"])

    def test_a_route_that_is_not_served(self):
        with self.assertRaises(openai.NotFoundError) as caught:
            client.responses.create(model="health-chat", input="Hello")
        self.assertEqual(caught.exception.body, {**caught.exception.body, "code": "route_not_found", "param": None})

    def test_a_wrong_key(self):
        with self.assertRaises(openai.AuthenticationError):
            openai.OpenAI(api_key="wrong").models.list()


unittest.main()
